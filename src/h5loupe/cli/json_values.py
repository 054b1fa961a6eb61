"""Values as strict JSON."""

import math
from typing import Any

import numpy as np


def as_json(value: Any) -> Any:
    """Integers stay exact. What JSON lacks becomes text: "NaN", "Infinity", hex for bytes."""
    match value:
        case str():
            return value.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
        case dict():
            return {as_json(key): as_json(item) for key, item in value.items()}
        case np.void() if value.dtype.names:
            return as_json({name: value[name] for name in value.dtype.names})
        case np.void():
            return value.tobytes().hex()
        case list() | tuple() | np.ndarray():
            return [as_json(item) for item in value]
        case np.datetime64() | np.timedelta64():
            return str(value)
        case complex() | np.complexfloating():
            return {"real": as_json(value.real), "imag": as_json(value.imag)}
        case float() | np.floating():
            if math.isnan(value):
                return "NaN"
            if math.isinf(value):
                return "Infinity" if value > 0 else "-Infinity"
            return float(str(value))  # float32's 0.1 is not to become 0.10000000149
        case np.generic():
            return value.item()
    return value
