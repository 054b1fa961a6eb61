import json

import h5py
import pytest


def records(outcome):
    nodes = json.loads(outcome.out, parse_constant=pytest.fail)
    return {node["path"]: node for node in nodes}


def test_the_tree_has_shapes_types_and_sizes(cli, sample):
    assert cli("ls", sample, "--depth", 1).out.splitlines() == [
        "sample.h5  6 items",
        "├── block   2×3×4×5×6  int16 big-endian  1.4 kB",
        "├── clean/  1 item",
        "├── images  12×8×8×3   float32           9.2 kB",
        "├── many/   150 items",
        "├── odd/    6 items",
        "└── table   2          compound of 2     10 B",
    ]


def test_a_large_group_is_cut_short_and_says_so(cli, sample):
    lines = cli("ls", sample, "many").out.splitlines()
    assert [line.split()[1] for line in lines[1:101]] == [f"s{i}" for i in range(100)]
    assert "50 more" in lines[101]
    assert records(cli("ls", sample, "many", "--json"))["/many"]["omitted"] == 50
    assert len(records(cli("ls", sample, "many", "--json", "--limit", 0))) == 151


def test_json_is_strict_and_exact(cli, sample):
    nodes = records(cli("ls", sample, "--json", "--attrs", "--limit", 0))
    with h5py.File(sample) as file:
        paths = []
        file.visit_links(lambda name: paths.append("/" + name))
    assert nodes.keys() == {"/", *paths}
    assert nodes["/block"] == {
        "path": "/block",
        "kind": "dataset",
        "shape": [2, 3, 4, 5, 6],
        "type": "int16 big-endian",
        "bytes": 1440,
        "attrs": {"units": "m", "stamp": 2**63 - 1, "limits": [0.5, "Infinity", "NaN"]},
    }
    assert nodes["/odd"]["attrs"] == {"\x1b[2J": "\\xb0\x1b[2J"}
    assert nodes["/odd/root"]["same_as"] == "/"
    assert nodes["/odd/null"]["shape"] is None
    assert "/nowhere" in nodes["/odd/loose"]["error"]


def test_attributes_broken_links_and_escapes(cli, sample):
    status, out, _ = cli("ls", sample, "--attrs")
    assert status == 0
    assert "@units = m" in out and "→ /nowhere" in out and "same as /" in out
    assert "\x1b" not in out and r"\x1b[31mred" in out


def test_encoding_and_allow(cli, sample, tmp_path):
    assert "°" in cli("ls", sample, "odd", "-a", "--encoding", "latin-1").out
    with h5py.File(tmp_path / "master.h5", "w") as file:
        file["far"] = h5py.ExternalLink(str(sample), "/clean")
    assert "--allow" in cli("ls", "master.h5").out
    assert "6×8×8×3" in cli("ls", "master.h5", "--allow", sample.parent).out


def test_a_deep_tree_keeps_its_lines_short(cli, tmp_path):
    with h5py.File(tmp_path / "deep.h5", "w") as file:
        file.create_group("/g" * 100)
    lines = cli("ls", "deep.h5").out.splitlines()
    assert len(lines) == 101
    assert "(level 100)" in lines[-1] and len(lines[-1]) < 200


def test_many_small_groups_are_listed_in_few_requests(cli, tmp_path, worker_requests):
    with h5py.File(tmp_path / "groups.h5", "w") as file:
        for number in range(1500):
            file[f"s{number}/image"], file[f"s{number}/more/label"] = [1, 2], number
        expected = {"/"}
        file.visit(lambda name: expected.add(f"/{name}"))
    assert set(records(cli("ls", "groups.h5", "--json", "--limit", 0))) == expected
    assert len(worker_requests) < 30
    shallow = records(cli("ls", "groups.h5", "s7", "--json", "--depth", 1))
    assert list(shallow) == ["/s7", "/s7/image", "/s7/more"]
