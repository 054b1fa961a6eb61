import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5loupe.errors import SelectionError
from h5loupe.reader.slice_text import as_key, format_slice, parse_slice, resolve_slice

CUBE = np.arange(4 * 5 * 6).reshape(4, 5, 6)


def taken(text):
    values = CUBE
    for axis, index in reversed(list(enumerate(resolve_slice(text, CUBE.shape)[0]))):
        values = values[(slice(None),) * axis + (as_key(index),)]
    return values


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", CUBE),
        (" 3 , 1:200 , ::2 ", CUBE[3, 1:200, ::2]),
        ("-1, ..., +2", CUBE[-1, ..., 2]),
        ("..., ::-2", CUBE[..., ::-2]),
        ("2,", CUBE[2]),
        ("3:1", CUBE[3:1]),
        ("0:0, 0::-1", CUBE[0:0, 0::-1]),
        ("[3, 0, 0, -1]", CUBE[[3, 0, 0, -1]]),
        ("[True, False, False, True], 1", CUBE[[0, 3], 1]),
        ("[1, 0], :, [5, 2, 2]", CUBE[np.ix_([1, 0], range(5), [5, 2, 2])]),
        ("[]", CUBE[[]]),
    ],
)
def test_text_selects_what_numpy_does(text, expected):
    np.testing.assert_array_equal(taken(text), expected, strict=True)


def test_field_names_may_stand_anywhere():
    assert resolve_slice("""'a, b', 1, ["c'", 'd']""", (3,)) == ((1,), ("a, b", "c'", "d"))


bounds = st.none() | st.integers(-8, 8)
slices = st.builds(slice, bounds, bounds, st.none() | st.integers(-4, 4).filter(bool))


@given(st.tuples(*[slices | st.integers(-4, 3)] * 3))
def test_formatted_text_means_the_same_to_python(key):
    axes = tuple(range(length)[index] for index, length in zip(key, CUBE.shape, strict=True))
    text = format_slice(axes, CUBE.shape)
    np.testing.assert_array_equal(eval(f"CUBE[{text}]"), CUBE[key], strict=True)
    assert resolve_slice(text, CUBE.shape)[0] == axes


@pytest.mark.parametrize(
    "text",
    ["x", "1.5", "1 2", "1 + 1", "0][0", "0] + _[0", "print(1)", "None", "True", "[1, True]", "\0"],
)
def test_what_is_not_a_slice_is_refused(text):
    with pytest.raises(SelectionError, match="is not a slice"):
        parse_slice(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("4", "out of range"), ("0,0,0,0", "Too many"), ("::0", "zero"), ("..., ...", "only one")],
)
def test_a_slice_that_does_not_fit_names_the_cause(text, cause):
    with pytest.raises(SelectionError, match=cause):
        resolve_slice(text, CUBE.shape)


@pytest.mark.filterwarnings("ignore:.*invalid (octal )?escape sequence")
def test_fuzzed_text_gives_a_selection_or_our_error():
    pieces = [*"0123,,,:::-+[]()'\" \n#\\_.e", "...", "True", "'f'", "9" * 30, "\udcff", "é"]
    randomly = random.Random(0)
    texts = ["".join(randomly.choices(pieces, k=randomly.randint(1, 9))) for _ in range(5000)]
    accepted = 0
    for text in [*texts, "[" * 5000, "-" * 5000 + "1", "9" * 5000, "1," * 200_000]:
        try:
            axes, fields = resolve_slice(text, CUBE.shape)
        except SelectionError:
            continue
        accepted += 1
        assert resolve_slice(format_slice(axes, CUBE.shape, fields), CUBE.shape) == (axes, fields)
    assert accepted > 100
