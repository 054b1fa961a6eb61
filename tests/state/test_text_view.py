import io
import json

import h5py
import numpy as np
import pytest

from h5loupe.state.view_state import Change
from tests.state.browsing import gesture, shown


@pytest.fixture
def text_on(session_on):
    return lambda value, *arguments: session_on(lambda file: file.update(x=value), "/x", *arguments)


def text(session):
    return "".join(piece for _, piece in shown(session)["spans"])


def show_as(session, form):
    (control,) = session.view.controls(session.showing)
    session.use(control.name, form)
    session.wait()
    return text(session)


def test_json_is_laid_out_unless_another_form_is_chosen(text_on):
    source = json.dumps({"a": {"b": "é"}}, ensure_ascii=False)
    session = text_on(source)
    assert text(session) == json.dumps(json.loads(source), indent=2, ensure_ascii=False)
    assert show_as(session, "text") == source
    assert bytes.fromhex(show_as(session, "hex")[10:58]) == source.encode()[:16]


def test_long_text_is_paged_and_nothing_is_lost(text_on):
    whole = "".join(f"line {number}\n" for number in range(10_000))
    session = text_on(whole)
    pages = []
    for page in range(shown(session)["page"][1]):
        gesture(session, type="page", page=page)
        pages.append(text(session))
    assert len(pages) > 1 and "".join(pages) == whole


def test_opaque_bytes_open_as_hex(text_on):
    assert text(text_on(np.void(b"\x00\x01AB"))).split() == [
        "00000000",
        "00",
        "01",
        "41",
        "42",
        "..AB",
    ]


def test_only_one_page_of_a_vast_byte_vector_is_read(session_on):
    def fill(file):
        file.create_dataset("x", (2**40,), "u1", chunks=(4096,))[-2:] = list(b"OK")

    session = session_on(fill, "/x", view="text")
    gesture(session, type="page", page=10**12)
    assert text(session).split("\n")[-1].startswith("fffffffff0") and text(session).endswith("OK")


def test_bytes_can_be_read_as_json(text_on):
    session = text_on(np.frombuffer(b'{"a":1}', "u1"), None, "text")
    assert show_as(session, "json") == '{\n  "a": 1\n}'


def test_a_list_of_strings_is_a_table_and_each_is_a_text(text_on):
    session = text_on(np.array([b"one", b"tw\xf6\x1b\nlines"]))
    assert session.screen.state.view == "table"
    session.apply(Change(view="text", selection="1"))
    assert text(session) == "tw\\xf6\\x1b\nlines"


@pytest.mark.parametrize(
    ("value", "words"),
    [(h5py.Empty("f4"), "null dataspace"), (np.dtype("i2"), "named type: int16"), ("", "empty")],
)
def test_what_has_no_values_says_so(text_on, value, words):
    assert words in shown(text_on(value))["text"]


def test_snapshots_are_inert(text_on):
    session = text_on("<script>$\\frac{$</script>\n" * 100)
    assert "<script" not in session.view.html(session.showing)
    figure = session.view.figure(session.showing)
    figure.savefig(io.BytesIO(), format="png")
    assert figure.texts[-1].get_text() == "…"
