import h5py
import numpy as np
import pytest
import xarray as xr

import h5loupe
from h5loupe.labelled.conventions.registry import child_order


def save(group, name, values, kind="double", **attrs):
    """As MATLAB does: the first axis varies fastest."""
    dataset = group.create_dataset(name, data=np.atleast_2d(values).T)
    dataset.attrs.update(MATLAB_class=np.bytes_(kind), **attrs)
    return dataset


def codes(*rows):
    return np.array([np.frombuffer(row.encode("utf-16-le"), "<u2") for row in rows])


def cells(*members):
    return np.array([member.ref for member in members], h5py.ref_dtype)


def read(path, name, **options):
    return h5loupe.open(path)[name].to_xarray(**options)


def test_axes_are_in_matlab_order(path, writing):
    values = np.arange(24.0).reshape(2, 3, 4)
    with writing() as f:
        save(f, "a", values)
    np.testing.assert_array_equal(read(path, "a"), values)
    np.testing.assert_array_equal(read(path, "a")[1, ::-1, [3, 0]], values[1, ::-1][:, [3, 0]])
    np.testing.assert_array_equal(read(path, "a", decode=False), values.T)


def test_text_logicals_complex_and_empty_arrays(path, writing):
    with writing() as f:
        save(f, "line", codes("naïve 🦊"), "char")
        save(f, "rows", codes("ab ", "cde"), "char")
        save(f, "flags", np.uint8([1, 0]), "logical")
        for name, part in {"double": "f8", "int16": "i2"}.items():
            save(f, name, np.array([(1, -2)], [("real", part), ("imag", part)]), name)
        for name in ("single", "char"):
            f[name] = np.uint64([0, 3])
            f[name].attrs.update(MATLAB_class=name, MATLAB_empty=np.uint8(1))
    dataset = xr.open_dataset(path, engine="h5loupe")
    assert {name: array.values.tolist() for name, array in dataset.items()} == {
        "line": "naïve 🦊",
        "rows": ["ab ", "cde"],
        "flags": [[True, False]],
        "double": [[1 - 2j]],
        "int16": [[1 - 2j]],
        "single": [],
        "char": "",
    }
    assert (dataset.single.shape, dataset.single.dtype, dataset.flags.dtype) == ((0, 3), "f4", bool)


def test_cells_and_structs_hold_their_values(path, writing):
    with writing() as f:
        refs = f.create_group("#refs#")
        struct = refs.create_group("s")
        names = np.empty(2, h5py.vlen_dtype("S1"))
        names[:] = [np.frombuffer(name, "S1") for name in (b"zeta", b"a")]
        struct.attrs.update(MATLAB_class="struct", MATLAB_fields=names)
        save(struct, "a", [1.0, 2.0])
        inner = save(refs, "inner", cells(save(struct, "zeta", 3.0)), "cell")
        save(f, "c", cells(save(refs, "t", codes("hi"), "char"), inner, struct), "cell")
    text, nested, fields = read(path, "c").values[0]
    assert (text, nested.tolist(), list(fields)) == ("hi", [[3.0]], ["zeta", "a"])
    assert fields["a"].tolist() == [[1, 2]]
    assert read(path, "c")[0, 1].values.item().tolist() == [[3.0]]
    assert read(path, "c", decode=False).values[0, 0] == "/#refs#/t"
    assert child_order(h5loupe.open(path).store, "/#refs#/s") == ("zeta", "a")
    assert not xr.open_datatree(path, engine="h5loupe").children


def test_a_cell_that_holds_itself_is_an_error(path, writing):
    with writing() as f:
        cell = save(f, "c", cells(f, f), "cell")
        cell[:, 0] = cells(cell, cell)
    with pytest.raises(h5loupe.Error, match="hold themselves"):
        read(path, "c").load()


@pytest.mark.parametrize("attrs", [{"kind": "char"}, {"MATLAB_empty": 1}])
def test_a_false_claim_leaves_the_stored_array(path, writing, attrs):
    with writing() as f:
        save(f, "a", [1.5, 2.5], **attrs)
    with pytest.warns(UserWarning, match="Not read as MATLAB"):
        assert read(path, "a").values.tolist() == [[1.5], [2.5]]


def test_the_corpus(corpus):
    def values(file, name):
        return read(corpus / "matjl" / file, name).values

    assert values("array.mat", "a2x2").tolist() == [[1, 3], [4, 2]]
    assert values("array.mat", "empty").shape == (0, 0)
    assert values("string.mat", "simple_string") == "the quick brown fox"
    assert values("string.mat", "concatenated_strings").shape == (2,)
    assert values("logical.mat", "logical_mat").dtype == bool
    assert values("complex.mat", "imaginary")[0, 2] == 1 + 1j
    *plain, nested = values("cell.mat", "cell")[0]
    assert plain == [1.0, 2.01, "string"]
    assert nested.tolist() == [["string1", "string2"]]
    assert values("struct.mat", "s2/a").tolist() == [[1.0, 2.0]]
