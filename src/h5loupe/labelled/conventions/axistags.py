"""Axis names in JSON, as ilastik and vigra write them."""

import json

from h5loupe.labelled.attributes import dimension_name, text, texts
from h5loupe.labelled.catalogue import Catalogue
from h5loupe.labelled.conventions.base import Convention, MalformedError
from h5loupe.labelled.reading import Reading


class Axistags(Convention):
    name = "axistags"

    def label(self, file: Catalogue, reading: Reading) -> Reading:
        if "axistags" not in reading.attrs:
            return reading
        try:
            axes = json.loads(text(reading.attrs["axistags"]) or "")["axes"]
            keys = texts([axis["key"] for axis in axes])
        except ValueError, LookupError, TypeError, RecursionError:
            raise MalformedError("@axistags is not JSON with a key for each axis.") from None
        if len(keys) != len(reading.shape):
            raise MalformedError(f"@axistags names {len(keys)} of {len(reading.shape)} axes.")
        return reading.named([None if key == "?" else dimension_name(key) for key in keys])
