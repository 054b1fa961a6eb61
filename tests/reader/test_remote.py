import multiprocessing
import pickle
import socket
import threading
import traceback

import fsspec
import h5py
import hdf5plugin
import numpy as np
import pytest
import s3fs
import xarray as xr
from moto.server import ThreadedMotoServer

import h5loupe
from h5loupe import errors
from h5loupe.reader.redaction import redact_url
from tests.reader.range_server import RangeServer

FRAMES = np.random.default_rng(0).poisson(50, (6, 512, 512)).astype("u2")
SECRET = "s3cr3t-t0ken"


def write(path, frames=FRAMES):
    with h5py.File(path, "w") as f:
        f.create_dataset(
            "gzip", data=frames, chunks=(1, 128, 512), compression="gzip", shuffle=True
        )
        f.create_dataset("sz", data=frames[:2], chunks=(1, 512, 512), compression="szip")
        f.create_dataset("lz4", data=frames[:2], **hdf5plugin.Bitshuffle())
        f["plain"], f["words"] = frames[:3], ["one", "two"]
        f.attrs["title"] = "frames"


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    path = tmp_path_factory.mktemp("remote") / "a.h5"
    write(path)
    return path.read_bytes()


@pytest.fixture
def server(tmp_path, contents):
    (tmp_path / "a.h5").write_bytes(contents)
    with RangeServer(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def bucket(contents):
    """The options that reach an S3 server on loopback, and nothing else."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        moto = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        moto.start()
        endpoint = f"http://127.0.0.1:{moto.get_host_and_port()[1]}"
        options = {"key": "testing", "secret": SECRET, "endpoint_url": endpoint}
        s3fs.S3FileSystem(**options).mkdir("bucket")
        s3fs.S3FileSystem(**options).pipe("bucket/a.h5", contents)
        yield options
        moto.stop()


def assert_reads_right(url, **options):
    file = h5loupe.open(url, **options)
    assert (file.attrs["title"], file["words"][...].tolist()) == ("frames", ["one", "two"])
    for name in ("gzip", "sz", "lz4", "plain"):
        for key in (np.s_[:2], np.s_[1, ::100, 7], np.s_[[1, 0], 300:]):
            np.testing.assert_array_equal(file[name][key], FRAMES[key])
    dataset = xr.open_dataset(url, engine="h5loupe", chunks={}, **options)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(dataset)).gzip, FRAMES)


def assert_secret_is_kept(error):
    while error is not None:
        assert SECRET not in repr(error) + "".join(traceback.format_exception_only(error))
        error = error.__cause__ or error.__context__


def test_http(server):
    assert_reads_right(f"{server.url}/a.h5")


def test_s3(bucket):
    assert_reads_right("s3://bucket/a.h5", storage_options=bucket)


def test_other_file_systems(tmp_path, contents):
    fsspec.filesystem("memory").pipe("/remote/a.h5", contents)
    assert_reads_right("memory://remote/a.h5")
    fsspec.filesystem("memory").rm("/remote/a.h5")
    (tmp_path / "a b.h5").write_bytes(contents)
    assert_reads_right((tmp_path / "a b.h5").as_uri())


def test_one_frame_moves_little_more_than_itself(server):
    with h5py.File(server.folder / "a.h5") as f:
        stored = f["gzip"].id.get_storage_size() / len(FRAMES)
    np.testing.assert_array_equal(h5loupe.open(f"{server.url}/a.h5")["gzip"][3], FRAMES[3])
    assert server.bytes_sent < 1.5 * stored + 200_000


def test_large_reads_are_concurrent(server):
    with h5py.File(server.folder / "big.h5", "w") as f:
        f["data"] = np.arange(500_000)
    dataset = h5loupe.open(f"{server.url}/big.h5")["data"]
    assert dataset[0] == 0
    both = threading.Barrier(2)
    server.before_reply = lambda request: request.start and both.wait(60) and None
    np.testing.assert_array_equal(dataset[...], np.arange(500_000))


def test_a_server_that_ignores_ranges(server):
    server.honours_ranges = False
    with pytest.raises(errors.ReadError, match="ignores range requests"):
        h5loupe.open(f"{server.url}/a.h5")


def test_a_server_that_stays_silent(server, monkeypatch):
    dataset = h5loupe.open(f"{server.url}/a.h5")["gzip"]
    server.before_reply = lambda request: server.stopping.wait() and 500
    monkeypatch.setattr(h5loupe.limits, "hang_seconds", 0.1)
    with pytest.raises(errors.HangError, match="timed out"):
        dataset[0]


@pytest.mark.parametrize(("status", "kind"), [(403, errors.AccessError), (None, errors.HangError)])
def test_an_s3_endpoint_that_refuses_or_stays_silent(server, bucket, monkeypatch, status, kind):
    server.before_reply = lambda request: status or (server.stopping.wait() and 500)
    if status is None:
        monkeypatch.setattr(h5loupe.limits, "hang_seconds", 0.2)
    with pytest.raises(kind) as caught:
        h5loupe.open("s3://bucket/a.h5", storage_options={**bucket, "endpoint_url": server.url})
    assert_secret_is_kept(caught.value)


def test_a_passing_failure_is_retried(server):
    statuses = [503]
    server.before_reply = lambda request: statuses and statuses.pop()
    assert "gzip" in h5loupe.open(f"{server.url}/a.h5")


@pytest.mark.parametrize(
    ("status", "kind", "words"),
    [(403, PermissionError, "403"), (404, FileNotFoundError, "not found"), (418, OSError, "418")],
)
def test_a_refusal_is_named_and_keeps_secrets(server, status, kind, words):
    dataset = h5loupe.open(f"{server.url}/a.h5?signature={SECRET}")["gzip"]
    server.before_reply = lambda request: status
    with pytest.raises(kind, match=words) as caught:
        dataset[0]
    assert isinstance(caught.value, h5loupe.Error)
    assert_secret_is_kept(caught.value)


def test_other_failures_keep_secrets(server, bucket):
    (server.folder / "page.h5").write_text("<!DOCTYPE html><p>Sign in")
    (server.folder / "empty.h5").touch()
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        closed = f"http://me:{SECRET}@127.0.0.1:{unheard.getsockname()[1]}/a.h5?key={SECRET}"
        for url, options, words in [
            (closed, None, "cannot be fetched"),
            (f"http://127.0.0.1:port/a.h5?key={SECRET}", None, "cannot be"),
            (f"{server.url}/page.h5?key={SECRET}", None, "HTML page"),
            (f"{server.url}/empty.h5?key={SECRET}", None, "is empty"),
            (f"{server.url}/a.h5", {"headers": SECRET}, "storage_options"),
            (f"nonesuch://me:{SECRET}@host/a.h5", None, "nonesuch"),
            ("s3://bucket/absent.h5", bucket, "not found"),
            ("s3://bucket", bucket, "folder"),
        ]:
            with pytest.raises(h5loupe.Error, match=words) as caught:
                h5loupe.open(url, storage_options=options)
            assert_secret_is_kept(caught.value)


def test_secrets_reach_the_server_and_nothing_else(server):
    query = f"?signature={SECRET}%2F%3D"
    options = {"headers": {"Authorization": SECRET}}
    server.before_reply = lambda request: request.headers["Authorization"] != SECRET and 401
    file = h5loupe.open(f"{server.url}/a.h5{query}", storage_options=options)
    array = file["gzip"].to_xarray()
    tree = xr.open_datatree(f"{server.url}/a.h5{query}", engine="h5loupe", storage_options=options)
    shown = [file, file._repr_html_(), vars(file.store), array, array.encoding, tree, tree.encoding]
    assert SECRET not in repr(shown)
    assert set(server.requests) == {f"/a.h5{query}"}


def test_the_explorer_keeps_secrets(server):
    url, options = f"{server.url}/a.h5?signature={SECRET}", {"headers": {"Token": SECRET}}
    explorer = h5loupe.explore(url, "/gzip", "2", storage_options=options)
    explorer.wait()
    np.testing.assert_array_equal(explorer.data, FRAMES[2])
    assert SECRET not in f"{explorer!r} {explorer.code} {explorer.get_manager_state()}"
    explorer.close()


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://host:8080/a@2x.h5#part", "https://host:8080/a@2x.h5"),
        ("https://me:p@ss@host/a.h5?to=x@y", "https://host/a.h5"),
        ("https://token@host/a.h5", "https://host/a.h5"),
        ("s3://KEY:se/cr?et@bucket/a.h5", "s3://bucket/a.h5"),
        ("http://[::1]:80/a.h5?x=a::b", "http://[::1]:80/a.h5"),
        ("zip://a.h5::https://me:pw@host/a.zip?sig=1", "zip://a.h5::https://host/a.zip"),
    ],
)
def test_what_is_shown_of_a_url(url, shown):
    assert redact_url(url) == shown


def test_urls_that_differ_only_in_their_query_share_nothing(server):
    server.sends_validator = False
    for name in "12":
        with h5py.File(server.folder / name, "w") as f:
            f.attrs["name"] = int(name)
    files = [h5loupe.open(f"{server.url}/?{name}") for name in "12"]
    assert [file.attrs["name"] for file in files] == [1, 2]


def test_a_change_between_reads_is_an_error_and_then_the_new_contents(server):
    dataset = h5loupe.open(f"{server.url}/a.h5")["gzip"]
    assert dataset[0, 0, 0] == FRAMES[0, 0, 0]
    write(server.folder / "a.h5", FRAMES + 1)
    with pytest.raises(errors.ChangedError, match="changed on the server"):
        dataset[0, 0, 0]
    assert dataset[0, 0, 0] == FRAMES[0, 0, 0] + 1


def test_a_change_during_a_read_is_an_error(server):
    dataset = h5loupe.open(f"{server.url}/a.h5")["gzip"]
    assert dataset[0, 0, 0] == FRAMES[0, 0, 0]
    write(server.folder / "new.h5", FRAMES + 1)
    pending = [server.folder / "new.h5"]

    def replace(request):
        if request.start and pending:
            pending.pop().replace(server.folder / "a.h5")

    server.before_reply = replace
    with pytest.raises(errors.ChangedError):
        dataset[3]


def test_a_change_on_s3(bucket, tmp_path, contents):
    system = s3fs.S3FileSystem(**bucket)
    system.pipe("bucket/b.h5", contents)
    dataset = h5loupe.open("s3://bucket/b.h5", storage_options=bucket)["gzip"]
    assert dataset[0, 0, 0] == FRAMES[0, 0, 0]
    write(tmp_path / "b.h5", FRAMES + 1)
    system.put(str(tmp_path / "b.h5"), "bucket/b.h5")
    with pytest.raises(errors.ChangedError):
        dataset[0, 0, 0]


def test_nothing_is_stale_where_the_server_names_no_version(server):
    server.sends_validator = False
    for value in (1, 2):
        with h5py.File(server.folder / "b.h5", "w") as f:
            f.create_dataset("v", data=np.full(9, value), compression="gzip")
        if value == 1:
            dataset = h5loupe.open(f"{server.url}/b.h5")["v"]
        assert dataset[0] == value


def test_links_to_other_files_are_refused(server, monkeypatch):
    monkeypatch.chdir(server.folder)
    with h5py.File("master.h5", "w") as f:
        f["plain"] = np.zeros_like(FRAMES[:3])
        f["link"] = h5py.ExternalLink("a.h5", "/plain")
        for name, holder in {"elsewhere": "a.h5", "here": "."}.items():
            layout = h5py.VirtualLayout(f["plain"].shape, "u2")
            layout[:] = h5py.VirtualSource(holder, "plain", f["plain"].shape)
            f.create_virtual_dataset(name, layout, fillvalue=9)
        f.create_dataset("raw", (4,), "u1", external=[("a.h5", 0, 4)])
    file = h5loupe.open(f"{server.url}/master.h5", allow=[server.folder])
    assert not file["here"][0].any()
    for name in ("link", "elsewhere", "raw"):
        with pytest.raises(h5loupe.Error, match=r"a\.h5"):
            file[name][0]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_loader_makes_its_own_connection(server):
    dataset = h5loupe.open(f"{server.url}/a.h5")["gzip"]
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    child = context.Process(target=lambda: results.put(dataset[2, 3, 4]), daemon=True)
    child.start()
    assert results.get(timeout=120) == FRAMES[2, 3, 4]
    child.join()
