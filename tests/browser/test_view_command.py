"""`h5loupe view`, from the command to painted pixels and back to nothing."""

import io
import re

import h5py
import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect

from tests.browser.lab import SCREEN, TIMEOUT_MS
from tests.cli.processes import viewing


def test_it_paints_offline_and_leaves_nothing_behind(chromium, tmp_path):
    name = "it's {1+1} %s $HOME.h5"
    with h5py.File(tmp_path / name, "w") as file:
        file["images"] = np.random.default_rng(0).integers(0, 9, (6, 16, 16, 3), "u1")
        file["images"][..., 0] = 255
    (tmp_path / "xarray.py").write_text("raise SystemExit('imported from the working directory')")
    requests = []
    with (
        viewing(tmp_path, name, "--no-browser") as (view, url),
        chromium.new_context(viewport=SCREEN) as context,
    ):
        page = context.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url, timeout=TIMEOUT_MS)
        picture = page.locator(".h5loupe canvas[role=img]")
        expect(picture).to_have_attribute("aria-label", re.compile("/images"), timeout=TIMEOUT_MS)
        pixels = np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("RGB"))
        assert np.mean((pixels[..., 0] > 240) & (pixels[..., 1] < 20)) > 0.05
        assert page.locator(".h5loupe").bounding_box() == {"x": 0, "y": 0, **SCREEN}
        assert name in page.title()

        family = view.children(recursive=True)
        view.terminate()
        assert view.wait(timeout=60) == 0
        alive = psutil.wait_procs(family, timeout=10)[1]
        assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
        assert "Traceback" not in view.stderr.read()
    assert not list((tmp_path / "tmp").iterdir())
    assert all(
        request.startswith((url.partition("?")[0], "blob:", "data:")) for request in requests
    )
