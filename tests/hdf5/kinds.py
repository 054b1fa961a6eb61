"""One sample of each kind of stored type: its HDF5 type, its bytes and the values they stand for.

The bytes come from `struct`, `int.to_bytes` and ml_dtypes, and are written without conversion.
"""

import ctypes
import math
import struct
from typing import Any, NamedTuple

import h5py
import ml_dtypes
import numpy as np
from h5py import h5a, h5d, h5p, h5s, h5t


class Sample(NamedTuple):
    type: h5t.TypeID
    elements: list[bytes]
    values: list[Any]
    label: str
    dtype: Any


_pointed_to = []


def _pointer(data):
    _pointed_to.append(ctypes.create_string_buffer(data))
    return struct.pack("P", ctypes.addressof(_pointed_to[-1]))


def _suffix(order):
    return " big-endian" if order == "big" else ""


def _ordered(type_id, order):
    type_id.set_order(h5t.ORDER_BE if order == "big" else h5t.ORDER_LE)
    return type_id


def integer(size, signed, order, precision=None, offset=0):
    bits = precision or 8 * size
    type_id = (h5t.STD_I8LE if signed else h5t.STD_U8LE).copy()
    type_id.set_size(size)
    type_id.set_precision(bits)
    type_id.set_offset(offset)
    values = [-(2 ** (bits - 1)), -1, 2 ** (bits - 1) - 1] if signed else [0, 9, 2**bits - 1]
    padding = 2 ** (8 * size) - 1 - ((2**bits - 1) << offset)  # set, to show that it is ignored
    elements = [((v % 2**bits) << offset | padding).to_bytes(size, order) for v in values]
    label = f"{'' if signed else 'u'}int{bits}" + (f" in {8 * size} bits" if precision else "")
    width = min(8, 2 ** math.ceil(math.log2(size)))
    dtype = object if bits > 64 else f"{'i' if signed else 'u'}{width}"
    return Sample(_ordered(type_id, order), elements, values, label + _suffix(order), dtype)


def float_type(size, exponent, mantissa, order, offset=0):
    type_id = h5t.IEEE_F128LE.copy()
    type_id.set_fields(offset + exponent + mantissa, offset + mantissa, exponent, offset, mantissa)
    type_id.set_ebias(2 ** (exponent - 1) - 1)
    type_id.set_precision(1 + exponent + mantissa + offset)
    type_id.set_size(size)
    return _ordered(type_id, order)


def floating(dtype, order):
    info, dtype = ml_dtypes.finfo(dtype), np.dtype(dtype)
    numbers = np.array([-1.5, info.max, info.smallest_subnormal], dtype)
    elements = [n.tobytes()[:: -1 if order == "big" else 1] for n in numbers]
    type_id = float_type(dtype.itemsize, info.nexp, info.nmant, order)
    read_as = dtype if hasattr(np, dtype.name) else "f4"
    values = numbers.astype(float).tolist()
    return Sample(type_id, elements, values, dtype.name + _suffix(order), read_as)


def quad(order):
    words = [0x3FFF8 << 108, 0xC0002 << 108, 0x7FFF << 112]
    elements = [word.to_bytes(16, order) for word in words]
    native = np.finfo(np.longdouble).nmant == 112
    label = ("longdouble" if native else "float128_e15m112") + _suffix(order)
    return Sample(float_type(16, 15, 112, order), elements, [1.5, -2.25, math.inf], label, "g")


def record(fields, gap=0):
    type_id = h5t.create(h5t.COMPOUND, sum(f.type.get_size() + gap for f in fields.values()))
    offset = 0
    for name, field in fields.items():
        type_id.insert(name.encode(), offset, field.type)
        offset += field.type.get_size() + gap
    columns = zip(*(f.elements for f in fields.values()), strict=True)
    elements = [b"".join(part + b"\xee" * gap for part in parts) for parts in columns]
    values = [list(row) for row in zip(*(f.values for f in fields.values()), strict=True)]
    return Sample(type_id, elements, values, f"compound of {len(fields)}", None)


def plain(code, values):
    elements = [struct.pack(code, value) for value in values]
    label = np.dtype(code).name + _suffix("big" if code[0] == ">" else "little")
    return Sample(h5t.py_create(np.dtype(code)), elements, values, label, code[1:])


def pair(names, codes, label, dtype):
    """A complex number as a compound. The imaginary part is the one whose name starts with i."""
    parts = {
        name: plain(code, [2, -0.5, 0] if name[0] in "iI" else [1, 3, -4])
        for name, code in zip(names, codes, strict=True)
    }
    return record(parts)._replace(values=[1 + 2j, 3 - 0.5j, -4], label=label, dtype=dtype)


def enum(code, members, values):
    type_id = h5t.enum_create(h5t.py_create(np.dtype(code)))
    for name, value in members.items():
        type_id.enum_insert(name.encode(), value)
    base = plain(code, values)
    return base._replace(type=type_id, label=f"enum of {base.label}")


def fixed_string(padding, elements, values):
    type_id = h5t.C_S1.copy()
    type_id.set_size(4)
    type_id.set_strpad(padding)
    return Sample(type_id, elements, values, "string[4]", object)


def opaque(tag):
    type_id = h5t.create(h5t.OPAQUE, 3)
    type_id.set_tag(tag)
    return Sample(
        type_id, [b"a\0\0", b"\xff\0b", b"xyz"], [b"a\0\0", b"\xff\0b", b"xyz"], "opaque[3]", "V3"
    )


def array(base):
    rows = [[0, 1], [2, 0], [1, 1]]
    return Sample(
        h5t.array_create(base.type, (2,)),
        [b"".join(base.elements[i] for i in row) for row in rows],
        [[base.values[i] for i in row] for row in rows],
        f"2 array of {base.label}",
        None,
    )


def sequence(base):
    rows = [[0, 1, 2], [], [1]]
    elements = [
        struct.pack("N", len(row)) + _pointer(b"".join(base.elements[i] for i in row))
        for row in rows
    ]
    values = [[base.values[i] for i in row] for row in rows]
    return Sample(h5t.vlen_create(base.type), elements, values, f"sequence of {base.label}", object)


def _samples():
    text = Sample(
        h5t.py_create(h5py.string_dtype(), logical=True),
        [_pointer("é€".encode()), struct.pack("P", 0), _pointer(b"\xb0C")],
        ["é€", "", "\udcb0C"],
        "string",
        object,
    )
    spaced = fixed_string(h5t.STR_SPACEPAD, [b" a  ", b"    ", b"abcd"], [" a", "", "abcd"])
    flags = enum("<b", {"FALSE": 0, "TRUE": 1}, [1, 0, 1])._replace(label="bool", dtype=bool)
    yield "text", text
    yield "space-padded", spaced
    elements = [b"a\0b\0", b"\0\0\0\0", b"abcd"]
    yield "null-terminated", fixed_string(h5t.STR_NULLTERM, elements, ["a", "", "abcd"])
    yield "null-padded", fixed_string(h5t.STR_NULLPAD, elements, ["a\0b", "", "abcd"])
    yield "bool", flags
    yield (
        "wide bool",
        enum(">i", {"TRUE": 1, "FALSE": 0}, [1, 0, 1])._replace(label="bool", dtype=bool),
    )
    yield "tagged opaque", opaque(b"mine")
    yield "opaque that claims objects", opaque(b"NUMPY:|O")
    for dtype in (ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2):
        yield dtype.__name__, floating(dtype, "little")
    for names in ("r i", "i r", "RE IM", "Imag Real"):
        yield f"complex {names}", pair(names.split(), ["<f", "<f"], None, "c8")
    yield "complex halves", pair(["r", "i"], ["<e", "<e"], "complex of float16", "c8")
    yield "complex unequal", pair(["re", "im"], ["<f", ">d"], None, "c16")
    yield "integer pair", record({"r": plain("<h", [1, 2, 3]), "i": plain("<h", [4, 5, 6])})

    for order, mark, end in (("little", "<", "LE"), ("big", ">", "BE")):
        odd, short = integer(3, True, order), plain(mark + "h", [3, 258, -7])
        brain = floating(ml_dtypes.bfloat16, order)
        states = enum(mark + "h", {"IDLE": 2, "BUSY": 400}, [400, 2, 7])
        mixed = record({"odd": odd, "text": text, "state": states, "pad": spaced}, gap=1)
        nested = record({"inner": mixed, "rows": sequence(short), "flags": array(flags)})
        waves = pair(["real", "imag"], [mark + "d"] * 2, "complex128" + _suffix(order), "c16")
        words = [(n << 7).to_bytes(4, order) for n in (31 << 13, 0b1_100000_01 << 11, 1)]
        stamps = [1178896298, 0, -1]
        of_this_order = {
            **{f"int{8 * size}": integer(size, True, order) for size in (2, 3, 4, 8, 16)},
            **{f"uint{8 * size}": integer(size, False, order) for size in (2, 3, 5, 8, 16)},
            "12 bits": integer(2, True, order, precision=12, offset=4),
            "63 bits over 9 bytes": integer(9, True, order, precision=63, offset=5),
            "100 bits": integer(16, True, order, precision=100, offset=3),
            **{name: floating(name, order) for name in ("float16", "float32", "float64")},
            "bfloat16": brain,
            "quad": quad(order),
            "custom float": Sample(
                float_type(4, 6, 13, order, offset=7),
                words,
                [1, -2.5, 2.0**-43],
                "float20_e6m13 in 32 bits" + _suffix(order),
                "f4",
            ),
            "complex": waves,
            "native complex": waves._replace(type=getattr(h5t, "COMPLEX_IEEE_F64" + end)),
            "enum": states,
            "bitfield": plain(mark + "H", [1, 256, 65535])._replace(
                type=getattr(h5t, "STD_B16" + end), label="bitfield16" + _suffix(order)
            ),
            "time": plain(mark + "i", stamps)._replace(
                type=getattr(h5t, "UNIX_D32" + end), label="time32" + _suffix(order)
            ),
            "record with gaps": record({"a": short, "b": flags, "c": array(short)}, gap=3),
            "nested record": nested,
            "array of arrays": array(array(odd)),
            "array of records": array(mixed),
            "sequence": sequence(short),
            "sequence of int24": sequence(odd),
            "sequence of bfloat16": sequence(brain),
            "sequence of complex": sequence(waves),
            "sequence of arrays": sequence(array(short)),
            "sequence of records": sequence(mixed),
            "sequence of sequences": sequence(sequence(states)),
        }
        yield from ((f"{name} {end}", sample) for name, sample in of_this_order.items())
    yield "array of text", array(text)
    yield "sequence of text", sequence(text)


SAMPLES = dict(_samples())


def write_samples(path):
    """Each sample as /contiguous/NAME, /chunked/NAME, /scalar/NAME, and as an attribute of two."""
    with h5py.File(path, "w") as file:
        groups = {name: file.create_group(name).id for name in ("contiguous", "chunked", "scalar")}
        for name, sample in SAMPLES.items():
            raw = np.frombuffer(b"".join(sample.elements), np.uint8).copy()
            for layout, group in groups.items():
                space = h5s.create(h5s.SCALAR) if layout == "scalar" else h5s.create_simple((3,))
                creation = h5p.create(h5p.DATASET_CREATE)
                if layout == "chunked":
                    creation.set_chunk((2,))
                    creation.set_deflate(1)
                else:
                    h5a.create(group, name.encode(), sample.type, space).write(raw, sample.type)
                dataset = h5d.create(group, name.encode(), sample.type, space, creation)
                dataset.write(h5s.ALL, h5s.ALL, raw, sample.type)
    return path


def as_lists(value):
    """Arrays and records as nested lists of Python values."""
    if isinstance(value, np.ndarray | np.void):
        return as_lists(value.tolist())
    return [as_lists(item) for item in value] if isinstance(value, list | tuple) else value
