"""Public files from many writers: each value equals h5py's where that is right, or says why."""

import re

import h5py
import hdf5plugin  # noqa: F401  (for h5py, the oracle)
import ml_dtypes
import numpy as np
import pytest

import h5loupe
from tests.hdf5.kinds import as_lists

UNREADABLE = {
    "fast5/vbz_reads.fast5": r"filter vbz \(id 32020\)",
    "hdf5-json/h5ex_d_extern.h5": r"h5ex_d_extern\.data.*missing",
    "hdf5-plugins/h5ex_d_bitgroom.h5": r"filter BitGroom.*id 32022",
    "hdf5-plugins/h5ex_d_granularbr.h5": r"filter Granular BitRound.*id 32023",
    "hdf5-plugins/h5ex_d_jpeg.h5": r"filter jpeg \(id 32019\)",
    "hdf5-tools/tfilters.h5": r"/external .*ext1\.bin.*missing|/myfilter .*id 405",
    "hdf5-tools/tudfilter.h5": r"filter dynlibud \(id 300\)",
    "pytables/Tables_lzo1.h5": r"filter lzo \(id 305\)",
}
MISREAD_BY_H5PY = re.compile(
    r"vlunicode_big|vlen_uint64|E4M3_ALLVALS|LongDoubleComplex|tcomplex_be.*VariableLength"
)
LARGEST = 10**7


def _agree(ours, theirs, file):
    if isinstance(theirs, h5py.Empty):
        return ours is None
    if isinstance(theirs, h5py.Reference):
        name = file[theirs].name if theirs else None
        if theirs and name is None:
            return ours.startswith("<no path")
        return getattr(ours, "path", ours) == name
    if isinstance(theirs, bytes | str):
        text = theirs if isinstance(theirs, str) else theirs.decode("utf-8", "surrogateescape")
        return ours == text
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        return False
    if names := theirs.dtype.names:
        columns = [ours.real, ours.imag] if ours.dtype.kind == "c" else [ours[n] for n in names]
        return all(_agree(c, theirs[n], file) for c, n in zip(columns, names, strict=True))
    if theirs.dtype.kind in "OS":
        return all(_agree(a, b, file) for a, b in zip(ours.flat, theirs.flat, strict=True))
    return np.array_equal(ours, theirs, equal_nan=theirs.dtype.kind in "fc")


def _items(file):
    """Each dataset and attribute: its node's path, its name if an attribute, and its key."""
    for node in [file, *file.walk()]:
        if node.error and node.link:
            continue  # many of these files are tests of dangling links
        yield from ((node.path, name, name) for name in node.attrs)
        if node.error or node.kind == "dataset":
            huge = not node.error and node.size > LARGEST
            yield node.path, None, slice(-100, None) if huge else ()


def _read(file, path, attribute, key):
    return (file[path] if attribute is None else file[path].attrs)[key]


def test_every_file_reads_whole_and_as_in_h5py(corpus):
    paths = [
        path
        for path in sorted(corpus.glob("*/*"))
        if path.suffix not in (".ddl", ".bin", ".data") and path.parent.name != "hdf5-multifile"
    ]
    failures, differences, compared = {}, [], 0
    for path in paths:
        name, file = path.relative_to(corpus).as_posix(), h5loupe.open(path)
        with h5py.File(path) as oracle:
            for item in _items(file):
                try:
                    ours = _read(file, *item)
                except h5loupe.Error as error:
                    failures.setdefault(name, []).append(str(error))
                    continue
                try:
                    theirs = _read(oracle, *item)
                except OSError, TypeError, ValueError, KeyError:
                    continue
                compared += 1
                where = f"{name}:{item[0]}@{item[1]}"
                if not (
                    MISREAD_BY_H5PY.search(where) or _agree(ours, theirs, oracle[item[0]].file)
                ):
                    differences.append(where)
    assert differences == []
    assert compared > 5000
    assert failures.keys() == UNREADABLE.keys()
    for name, messages in failures.items():
        assert all(re.search(UNREADABLE[name], message) for message in messages), messages


@pytest.mark.parametrize(
    ("name", "path", "attribute", "key", "expected"),
    [
        ("pytables/vlunicode_endian.h5", "vlunicode_big", None, 0, list(map(ord, "paraŀlel"))),
        ("pyfive/attr_datatypes.hdf5", "/", 1, "vlen_uint64", [[1, 2], [3, 4, 5], [42]]),
        ("pytables/times-nested-be.h5", "earr32", None, 0, 1178896298),
        ("pytables/float.h5", "quadprecision", None, 1, [1, 2, 3, 4, 5, 6]),
        ("hdf5-repack/h5repack_ext.h5", "external", None, (), [1, 2]),
        ("hdf5-tools/tfilters.h5", "nbit", None, 0, [0, 1, 2, 3, -4, -3, -2, -1, 0, 1]),
        ("hdf5-tools/tattr2.h5", "/", 1, "opaque", [b"\1", b"\2"]),
        ("hdfview/trefer_obj.h5", "Dataset3", None, np.s_[1:3], ["/Group1/Dataset2", "/Group1"]),
        ("hdfview/trefer_attr.h5", "Dataset3", None, 0, "/Group1/Dataset1@Attr1"),
    ],
)
def test_what_h5py_refuses_or_misreads(corpus, name, path, attribute, key, expected):
    assert as_lists(_read(h5loupe.open(corpus / name), path, attribute, key)) == expected


@pytest.mark.parametrize("name", ["tcomplex.h5", "tcomplex_be.h5"])
def test_complex_numbers_of_every_width(corpus, name):
    with h5py.File(corpus / "hdfview" / name) as oracle:
        expected = oracle["DatasetDoubleComplex"][...]
    file = h5loupe.open(corpus / "hdfview" / name)
    np.testing.assert_allclose(file["DatasetLongDoubleComplex"][...], expected, rtol=1e-6)
    np.testing.assert_allclose(
        np.stack(file["VariableLengthDatasetFloatComplex"][...]), expected, rtol=1e-6
    )


def test_all_codes_of_float8(corpus):
    values = h5loupe.open(corpus / "hdfview/tfloat8.h5")["DS8BITSE4M3_ALLVALS"][...]
    codes = np.arange(256, dtype="u1").view(ml_dtypes.float8_e4m3fn)
    np.testing.assert_array_equal(values.ravel(), codes.astype("f4"))


def _dumped(ddl, name):
    """The words of a dataset's DATA block in h5dump's output."""
    block = re.search(rf'DATASET "{name}".*?DATA {{(.*?)}}', ddl.read_text(), re.DOTALL)[1]
    return re.sub(r"\([0-9,]+\):|,", " ", block).split()


def test_vax_floats_equal_h5dumps(corpus):
    values = h5loupe.open(corpus / "hdf5-tools/tvms.h5")["Array"][...]
    assert values.ravel().tolist() == list(
        map(float, _dumped(corpus / "hdf5-tools/tvms.ddl", "Array"))
    )


def test_tagged_opaque_values_equal_h5dumps(corpus):
    values = h5loupe.open(corpus / "hdf5-tools/tbitnopaque.h5")["opaquetypetests/opaque_2"][...]
    dumped = _dumped(corpus / "hdf5-tools/tbitnopaque_le.ddl", "opaque_2")
    assert [value.hex(":") for value in values.tolist()] == dumped


@pytest.mark.parametrize(
    ("part", "name", "options", "path"),
    [
        ("tfamily00000.h5", "tfamily%05d.h5", {"driver": "family", "memb_size": 256}, "dset1"),
        ("tsplit_file-m.h5", "tsplit_file", {"driver": "split"}, "dset1"),
    ],
)
def test_files_in_several_parts_read_through_h5pys_driver(corpus, part, name, options, path):
    folder = corpus / "hdf5-multifile"
    with pytest.raises(h5loupe.Error, match="family or split"):
        h5loupe.open(folder / part)
    with h5py.File(folder / name, **options) as handle:
        np.testing.assert_array_equal(h5loupe.open(handle)[path][...], handle[path][...])
