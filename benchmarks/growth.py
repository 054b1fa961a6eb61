"""Each job beside ten runs of itself at a tenth of the size. It should take no longer."""

import io
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr

import h5loupe
from benchmarks import shapes
from benchmarks.race import Race
from benchmarks.reading import ours
from benchmarks.workloads import written
from h5loupe.cli.main import main
from h5loupe.reader import cache


def command(name, *options):
    def run(path):
        with redirect_stdout(io.StringIO()):
            assert main([name, str(path), *options]) == 0

    return run


def on_data(function):
    return lambda path: function(h5loupe.open(path)["data"])


def first_screen(path, start="/data", view=None):
    with h5loupe.explore(path, start, view=view) as explorer:
        explorer.wait()
        assert explorer.error is None


def loaded_tree(path):
    xr.open_datatree(path, engine="h5loupe").load()


def deep_datasets(f, rng, share=1):
    for _ in range(round(500 * share)):
        f = f.create_group("g")
        f["x"] = rng.random(4)


def many_fields(f, rng, share=1):
    f["data"] = np.zeros(500, [(f"c{n}", "f4") for n in range(round(800 * share))])


INPUTS = {
    **{name: write for name, write, _ in shapes.READS.values() if write},
    "small_images": shapes.array((5000, 32, 32, 3), ">f2", chunks=(1, 32, 32, 3)),
    **{
        write.__name__: write
        for write in (
            *(shapes.many_attributes, shapes.many_small, shapes.many_groups, shapes.deep),
            *(deep_datasets, many_fields),
        )
    },
}
JOBS = {
    "Read 250,000 tiny chunks": ("tiny_chunks", ours),
    "Read 40,000 tiny gzip chunks": ("tiny_gzip", ours),
    "A column across gzip chunks": ("rows", partial(ours, key=np.s_[:, 7])),
    "Every third row and column": ("plain", partial(ours, key=np.s_[::3, ::3])),
    "A virtual dataset of 200 sources": ("virtual", ours),
    "2,000 attributes": ("many_attributes", partial(shapes.all_attributes, h5loupe.open)),
    "A loop over 3,000 small datasets": ("many_small", partial(shapes.each_child, h5loupe.open)),
    "Search 3,000 small datasets": ("many_small", lambda p: list(h5loupe.open(p).search("none"))),
    "Walk 3,000 groups": ("many_groups", shapes.walked),
    "Walk 2,000 nested groups": ("deep", shapes.walked),
    "`stats` of 5,000 big-endian float16 images": ("small_images", on_data(h5loupe.stats)),
    "`normalize` of those": ("small_images", on_data(h5loupe.normalize)),
    "`audit` of those": ("small_images", on_data(h5loupe.audit)),
    "`grid` of those": ("small_images", on_data(lambda data: h5loupe.grid(data).png)),
    "A DataTree of 3,000 variables": ("many_small", loaded_tree),
    "The image view of 40,000 tiny gzip chunks": ("tiny_gzip", partial(first_screen, view="image")),
    "The line view of those": ("tiny_gzip", partial(first_screen, view="line")),
    "The grid view of 5,000 images": ("small_images", partial(first_screen, view="grid")),
    "The table view of 800 fields": ("many_fields", partial(first_screen, view="table")),
    "The summary of 3,000 small datasets": ("many_small", partial(first_screen, start="/")),
    "`h5loupe ls` on 3,000 groups": ("many_groups", command("ls", "--limit", "0")),
    "`h5loupe ls` on 500 nested groups": ("deep_datasets", command("ls")),
    "`h5loupe show` on 2,000 attributes": ("many_attributes", command("show", "/")),
    "`h5loupe show` on 800 fields": ("many_fields", command("show", "/data")),
}


def ten_times(work, path):
    for _ in range(10):
        cache.decoded_chunks.drop()
        cache.metadata.drop()
        work(path)


def races(folder: Path) -> Iterator[Race]:
    for job, (name, work) in JOBS.items():
        whole = written(folder, INPUTS[name], name)
        tenth = written(folder, partial(INPUTS[name], share=0.1), f"{name}_tenth")
        yield Race(
            job,
            partial(work, whole),
            {},
            rounds=3,
            limits={"ten tenths": partial(ten_times, work, tenth)},
        )
