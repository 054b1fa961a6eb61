import json
import re
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from h5loupe import DataType
from h5loupe.dtypes.datatype import enum_type
from h5loupe.render.pages import PAGE_CHARACTERS, hex_dump, json_spans, laid_out_json, page_edges
from h5loupe.render.text import format_bytes, format_value, natural_order, printable

any_text = st.text(st.characters(codec=None, exclude_categories=()))
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text('a "\\[]{},:'),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('k "\\]'), inner),
    max_leaves=12,
)


@given(any_text)
def test_printable_text_has_no_controls_or_surrogates(text):
    assert not {unicodedata.category(letter) for letter in printable(text)} & {"Cc", "Cs"}


def test_printable_keeps_ordinary_text_and_shows_stray_bytes():
    assert printable("naïve 猫 <b>") == "naïve 猫 <b>"
    assert printable(b"caf\xe9".decode(errors="surrogateescape")) == r"caf\xe9"
    assert printable("a\r\n\tb\x1b\u202e", multiline=True) == "a\n\tb\\x1b\\u202e"


@given(st.sampled_from([16, 32, 64]).flatmap(lambda w: st.tuples(st.just(w), st.floats(width=w))))
def test_floats_read_back_as_they_were(case):
    kind = np.dtype(f"float{case[0]}").type
    np.testing.assert_equal(kind(format_value(kind(case[1]))), kind(case[1]))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (np.uint64(2**64 - 1), "18446744073709551615"),
        (np.complex64(1 - 2j), "1-2j"),
        (np.void(b"\x00\xff"), "00 ff"),
        (np.array(["a", None], object), '["a", null]'),
        (np.array((1, [2, 3]), [("a", "i1"), ("b", "i1", 2)]), "{a: 1, b: [2, 3]}"),
        (np.datetime64("2020-01-02T03:04:05", "ns"), "2020-01-02T03:04:05"),
        (np.timedelta64(3 * 10**9, "ns"), "3 seconds"),
        (np.datetime64("NaT", "ns"), "NaT"),
        (np.bytes_("né".encode()), "né"),
        (np.True_, "True"),
    ],
)
def test_each_kind_of_value(value, text):
    assert format_value(value) == text


def test_enums_have_names_and_a_stray_value_keeps_its_number():
    colours = enum_type(DataType.parse("uint8"), {"RED": 0, "BLUE": 2})
    assert format_value(np.array([2, 0, 7], "u1"), colours) == "[BLUE, RED, 7]"


def test_a_vast_value_costs_only_its_limit():
    vast = np.broadcast_to(np.int8(1), (10**6,) * 3)
    assert format_value(vast, limit=10) == "[[[1, 1, …"


@given(st.lists(st.from_regex(r"[a-c][0-9]{1,5}(_[0-9]{1,3})?", fullmatch=True)))
def test_natural_order_compares_numbers(names):
    def numbers(name):
        return name[0], [int(digits) for digits in re.findall("[0-9]+", name)]

    assert natural_order(names) == sorted(names, key=numbers)


def test_sizes_round_up_into_the_next_unit():
    sizes = [0, 999, 1000, 9_960, 999_600, 8 * 10**21]
    assert list(map(format_bytes, sizes)) == [
        "0 B",
        "999 B",
        "1.0 kB",
        "10 kB",
        "1.0 MB",
        "8,000 EB",
    ]


@given(st.lists(json_values))
def test_laying_out_json_keeps_its_meaning(value):
    laid_out = laid_out_json(json.dumps(value))
    assert json.loads(laid_out) == value
    assert "".join(text for _, text in json_spans(laid_out)) == laid_out


def test_laying_out_json_keeps_digits_and_repeated_keys():
    assert laid_out_json('{"a":1.10,"a":1e999}') == '{\n  "a": 1.10,\n  "a": 1e999\n}'


@pytest.mark.parametrize("text", ["", "12", "{'a': 1}", "[1, 2", "[" * 10**5], ids=lambda t: t[:9])
def test_other_text_is_not_json(text):
    assert laid_out_json(text) is None


@pytest.mark.parametrize("line", ["x", "a line of text\n"])
def test_pages_cover_the_text_and_end_with_lines(line):
    text = line * 50_000
    edges = page_edges(text)
    assert (edges[0], edges[-1]) == (0, len(text))
    assert all(0 < size <= PAGE_CHARACTERS and size % len(line) == 0 for size in np.diff(edges))


def test_a_hex_dump_holds_every_byte_at_its_offset():
    data = bytes(range(250))
    lines = hex_dump(data, 4096).split("\n")
    assert [int(line[:8], 16) for line in lines] == list(range(4096, 4096 + 250, 16))
    assert b"".join(bytes.fromhex(line[10:58]) for line in lines) == data
    assert lines[4].endswith("@ABCDEFGHIJKLMNO")


@given(st.lists(st.text("aB_019", max_size=4) | st.from_regex(r"s[0-9]{3}x[0-9]", fullmatch=True)))
def test_natural_order_compares_digits_as_numbers(names):
    def key(name):
        parts = re.split("([0-9]+)", name.casefold())
        return "".join(f"{int(p):030}" if n % 2 else p for n, p in enumerate(parts))

    for chosen in (names, [name for name in names if len(name) == 6]):
        assert list(map(key, natural_order(chosen))) == sorted(map(key, chosen))
