import json

import h5py
import numpy as np
import xarray as xr

from h5loupe import limits
from h5loupe.state.details import Details
from h5loupe.state.frames import Viewport
from tests.state.browsing import sent


def details_of(session, **place):
    details = Details(session.outline, session.scheduler, print)
    details.follow(session.outline, path := session.screen.state.path)
    return sent(details.frame(Viewport(place={"address": path, **place}), False))


def texts(entries):
    return {entry["name"]: "".join(span["text"] for span in entry["spans"]) for entry in entries}


def links(entry):
    return [span["address"] for span in entry["spans"] if "address" in span]


def test_storage_and_compression_agree_with_h5py(session_on):
    def fill(file):
        values = np.arange(60_000, dtype=">i4").reshape(300, 200) % 50
        options = {"chunks": (100, 50), "compression": 6, "shuffle": True, "maxshape": (None, 200)}
        file.create_dataset("x", data=values, dtype=">i4", **options)

    session = session_on(fill, "/x")
    with h5py.File(session.store.location) as file:
        stored = file["x"].id.get_storage_size()
    assert texts(details_of(session)["facts"]) == {
        "Type": "int32 big-endian",
        "Shape": "300×200",
        "Grows to": "∞×200",
        "Chunks": "100×50",
        "Filters": "shuffle, gzip 6",
        "Size": "240 kB",
        "Stored": f"{stored / 1000:.1f} kB, compression ratio {240_000 / stored:.1f}",
    }


def test_chunks_that_were_never_written_do_not_count_as_compressed(session_on):
    def fill(file):
        sparse = file.create_dataset("x", (10**6,), "u1", chunks=(1000,), compression="gzip")
        sparse[:1000] = np.random.default_rng(0).integers(0, 256, 1000)

    stored = texts(details_of(session_on(fill, "/x", view="table"))["facts"])["Stored"]
    assert stored == "1.0 kB in 1 of 1,000 chunks, compression ratio 1.0"


def test_fields_and_enum_members_are_listed(session_on):
    state = h5py.enum_dtype({"ON": 1, "OFF": 0}, "u1")

    def fill(file):
        file["records"] = np.zeros(2, [("id", "u2"), ("at", [("x", "f4")])])
        file["states"] = np.zeros(2, state)

    records = details_of(session_on(fill, "/records"), unfolded=["fact Fields"])
    assert texts(records["facts"])["Fields"] == "id: uint16\nat: compound of 1\nat.x: float32"
    assert texts(details_of(session_on(fill, "/states"))["facts"])["Members"] == "OFF = 0, ON = 1"


def test_long_attributes_fold_and_are_bounded(session_on, monkeypatch):
    monkeypatch.setattr(limits, "attribute_characters", 500)
    config = {"name": "x" * 80, "rate": 0.5}

    def fill(file):
        file.attrs.update(long="word " * 1000, config=json.dumps(config), array=np.arange(5000))

    session = session_on(fill, "/")
    assert all(len(text) <= 72 for text in texts(details_of(session)["attributes"]).values())
    whole = texts(details_of(session, unfolded=["long", "config", "array"])["attributes"])
    assert whole["long"] == ("word " * 100)[:499] + "…"
    assert whole["array"] == str(list(range(5000)))[:499] + "…"
    assert whole["config"] == json.dumps(config, indent=2)


def test_an_attribute_fails_alone(session_on, monkeypatch):
    monkeypatch.setattr(limits, "attribute_bytes", 1000)
    session = session_on(lambda file: file.attrs.update(big=np.zeros(1000), id=2**62 + 1), "/")
    big, small = details_of(session)["attributes"]
    assert big["failed"] and "attribute_bytes" in texts([big])["big"]
    assert texts([small]) == {"id": str(2**62 + 1)}


def test_many_attributes_come_in_pages(session_on):
    session = session_on(lambda file: file.attrs.update({f"a{n}": n for n in range(150)}), "/")
    first, both = details_of(session), details_of(session, pages=2)
    assert (len(first["attributes"]), first["more"], both["more"]) == (100, True, False)
    assert texts(both["attributes"]) == {f"a{n}": str(n) for n in range(150)}


def test_references_are_links_and_text_that_looks_like_one_is_not(session_on):
    def fill(file):
        file["x"], file["y"] = [1, 2], [3, 4]
        file["y"].make_scale()
        file["x"].dims[0].attach_scale(file["y"])
        file["x"].attrs.update(owner=file.ref, part=file["y"].regionref[:1], text="/y")
        file["soft"] = h5py.SoftLink("/x")

    of_x = {
        entry["name"]: links(entry) for entry in details_of(session_on(fill, "/x"))["attributes"]
    }
    assert of_x == {"DIMENSION_LIST": ["/y"], "owner": ["/"], "part": ["/y"], "text": []}
    of_y = {
        entry["name"]: links(entry) for entry in details_of(session_on(fill, "/y"))["attributes"]
    }
    assert of_y["REFERENCE_LIST"] == ["/x"]
    assert links(details_of(session_on(fill, "/soft"))["facts"][0]) == ["/x"]


def test_a_broken_link_says_where_it_points(session_on):
    session = session_on(lambda file: file.update(x=h5py.ExternalLink("gone.h5", "/y")), "/x")
    facts = texts(details_of(session)["facts"])
    assert facts["External link"] == "gone.h5:/y" and "gone.h5" in facts["Broken"]


def test_an_array_in_memory(session_on):
    array = xr.DataArray(np.zeros((2, 5), "f4"), dims=("y", "x"), attrs={"kinds": ["a", 1]})
    details = details_of(session_on(array))
    facts = {"Type": "float32", "Shape": "2×5", "Axes": "y, x", "Size": "40 B"}
    assert (texts(details["facts"]), texts(details["attributes"])) == (facts, {"kinds": '["a", 1]'})
