"""What a user waits for in JupyterLab. Every time is taken by the page's own clock."""

import importlib.util
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.race import Race, Timed
from tests.browser.lab import Lab, launch_chromium, serve

_STEPS = 5
_PAUSE_MS = 600
_DRAG_SECONDS = 2
_QUIET_SECONDS = 0.5
"""Asking the page meanwhile would take a core from whoever is being timed."""

# Notes when a key goes down, when something is painted or downloaded, and what the socket brings.
_RECORDER = """
window.log = { key: 0, bytes: 0, ours: [], stackview: [], H5Web: [], drawn: [] };
const painted = (list) => requestAnimationFrame(() => list.push(performance.now()));
addEventListener("keydown", (event) => (log.key = event.timeStamp), true);
new MutationObserver((changes) => {
  const isFrame = ({ target }) => target.matches(".h5loupe canvas[aria-label^='/']");
  if (changes.some(isFrame)) painted(log.ours);
}).observe(document, { subtree: true, attributeFilter: ["aria-label"] });
new PerformanceObserver((entries) => {
  for (const { name, responseEnd } of entries.getEntries())
    if (name.includes("/h5web/data?")) log.H5Web.push(responseEnd);
}).observe({ type: "resource" });
const draw = CanvasRenderingContext2D.prototype.drawImage;
CanvasRenderingContext2D.prototype.drawImage = function (...parts) {
  if (this.canvas.isConnected && !this.canvas.closest(".h5loupe")) painted(log.stackview);
  return draw.apply(this, parts);
};
const drawElements = WebGL2RenderingContext.prototype.drawElements;
WebGL2RenderingContext.prototype.drawElements = function (...parts) {
  painted(log.drawn);
  return drawElements.apply(this, parts);
};
window.WebSocket = class extends WebSocket {
  constructor(...parts) {
    super(...parts);
    this.addEventListener("message", ({ data }) => (log.bytes += data.byteLength ?? data.length));
  }
};
"""
# Along the slider and back. Playwright's own moves come too seldom: each waits for the page.
_SWEEP = """async (handle, duration) => {
  const { x, y } = handle.getBoundingClientRect();
  const length = handle.closest(".slider-container").clientWidth;
  const start = performance.now();
  for (let share = 0; share < 1; share = (performance.now() - start) / duration) {
    const place = { clientX: x + length * (1 - Math.abs(2 * share - 1)), clientY: y };
    handle.dispatchEvent(new MouseEvent("mousemove", { ...place, buttons: 1, bubbles: true }));
    await new Promise(requestAnimationFrame);
  }
  return log.ours.filter((time) => time > start && time <= start + duration).length;
}"""
_PACKAGES = {"ours": "h5loupe", "H5Web": "jupyterlab_h5web", "stackview": "stackview"}
_CELLS = {
    "ours": "ex = h5loupe.explore({!r}); ex",
    "H5Web": "jupyterlab_h5web.H5Web({!r})",
    # It copies the whole of an h5py dataset on each step, so it is given the stack in memory.
    "stackview": "stackview.slice(h5py.File({!r})['data'][()], 0)",
}


def races(folder: Path) -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as root, serve(root) as server, launch_chromium() as browser:
        lab = Lab(browser, server)
        lab.page.add_init_script(_RECORDER)
        lab.open()

        def race(job: str, play: Callable[..., Timed], file: str, *peers: str, **more: Any) -> Race:
            contenders = {
                name: partial(_fresh, lab, play, name, folder / file) for name in ("ours", *peers)
            }
            options = {"check": _same_place, "rounds": 5, **more}
            return Race(job, contenders.pop("ours"), contenders, **options)

        for size, file in (("1024²", "stack.h5"), ("4096²", "frames.h5")):
            yield race(
                f"Key press to painted frame, {size} float32",
                *(_step, file, "H5Web", "stackview"),
                target="10× H5Web's time to receive it; 2× stackview; under 1 MB",
                state=f"median of {_STEPS} presses, each but the first prefetched",
                remark=_step_remark,
            )
            yield race(
                f"Run the cell to first picture, {size}",
                *(_first_picture, file, "H5Web"),
                target="2× H5Web, less the wait for the click that it needs",
                rounds=15,
            )
        yield Race(
            "Run the cell to first picture, 1024², new kernel",
            partial(_cold_start, browser, server, folder / "stack.h5"),
            {},
            state="nothing imported, worker cold",
            rounds=2,
        )
        for name in ("stack", "volume"):
            yield race(
                f"Time per painted frame in a slider drag through `{name}`, 1024²",
                *(_drag, f"{name}.h5"),
                target="at most 67 (15 frames a second)",
            )
        yield race(
            "Browse the 50,000 children of wide", _browse, "wide.h5", "H5Web", target="30× H5Web"
        )


def _fresh(lab: Lab, play: Callable[..., Timed], name: str, file: Path) -> Timed:
    if not importlib.util.find_spec(_PACKAGES[name]):
        raise ModuleNotFoundError(name=_PACKAGES[name])
    lab.execute(f"import {_PACKAGES[name]}; h5loupe.explore(h5loupe.demo_file()).close()")
    lab.execute(
        "from h5loupe.reader import cache; cache.decoded_chunks.drop(); cache.metadata.drop()"
    )
    try:
        return play(lab, name, _CELLS[name].format(str(file)))
    finally:
        lab.reset()


def _now(lab: Lab) -> float:
    return lab.page.evaluate("performance.now()") / 1000


def _next_frame(lab: Lab, name: str, after: float) -> float:
    found = lab.page.wait_for_function(
        "([name, after]) => log[name].find((time) => time > after)",
        arg=[name, after * 1000],
        polling=50,
    )
    return found.json_value() / 1000


def _open(lab: Lab, name: str, code: str) -> tuple[Any, float]:
    """The cell, and the time to its first frame, less any wait for the click on the dataset."""
    start, idle = _now(lab), 0.0
    cell = lab.run(code)
    if name == "H5Web":
        start, idle = _click_in_h5web(lab, cell, "data", start)
    time.sleep(_QUIET_SECONDS)
    shown = _next_frame(lab, name, start)
    if name == "H5Web":
        shown = _next_frame(lab, "drawn", shown)
    return cell, shown - start + idle


def _click_in_h5web(lab: Lab, cell: Any, item: str, start: float) -> tuple[float, float]:
    """When the item was clicked, and how long it had taken to appear."""
    appeared = _appearance(lab, item, ".jp-OutputArea [role=treeitem]")
    click = "item => { item.click(); return performance.now() }"
    return cell.get_by_role("treeitem", name=item).first.evaluate(click) / 1000, appeared - start


def _appearance(lab: Lab, text: str, selector: str) -> float:
    found = lab.page.wait_for_function(
        """([text, selector]) => [...document.querySelectorAll(selector)]
             .some((item) => item.textContent.includes(text)) && performance.now()""",
        arg=[text, selector],
        timeout=600_000,
    )
    return found.json_value() / 1000


def _first_picture(lab: Lab, name: str, code: str) -> Timed:
    return Timed(_open(lab, name, code)[1], {})


def _cold_start(browser: Any, server: Any, file: Path) -> Timed:
    lab = Lab(browser, server)
    lab.page.add_init_script(_RECORDER)
    try:
        return _first_picture(lab.open(), "ours", _CELLS["ours"].format(str(file)))
    finally:
        lab.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        lab.page.context.close()


def _step(lab: Lab, name: str, code: str) -> Timed:
    # stackview may draw its first frame before its canvas is on the page, where none is noted.
    cell = lab.run(code) if name == "stackview" else _open(lab, name, code)[0]
    slider = cell.get_by_role("slider").last
    if name == "H5Web":
        slider = cell.get_by_role("slider", name="D0")
    (lab.picture(cell) if name == "ours" else slider).focus()
    times, sizes = [], []
    for _ in range(_STEPS):
        # Let whatever was received be drawn, so that no step pays for the one before.
        lab.page.wait_for_timeout(_PAUSE_MS)
        lab.page.evaluate("new Promise(requestIdleCallback).then(() => log.bytes = 0)")
        lab.page.keyboard.press("ArrowUp" if name == "H5Web" else "ArrowRight")
        time.sleep(_QUIET_SECONDS)
        pressed = lab.page.evaluate("log.key") / 1000
        times.append(_next_frame(lab, name, pressed) - pressed)
        sizes.append(lab.page.evaluate("log.bytes"))
    place = round(float(slider.get_attribute("aria-valuenow") or slider.input_value()))
    return Timed(statistics.median(times), {"place": place, "first": times[0], "bytes": max(sizes)})


def _step_remark(results: Mapping[str, Any]) -> str:
    ours = results["h5loupe"]
    return f"first press {ours['first'] * 1000:.0f} ms; {ours['bytes'] / 1e6:.2f} MB a frame"


def _drag(lab: Lab, name: str, code: str) -> Timed:
    cell, _ = _open(lab, name, code)
    handle = cell.get_by_role("slider").last
    handle.hover()
    # In the kernel, so that this process's peak does not count it.
    lab.execute("from benchmarks.race import touch_memory; touch_memory()")
    lab.page.mouse.down()
    frames = handle.evaluate(_SWEEP, _DRAG_SECONDS * 1000)
    lab.page.mouse.up()
    return Timed(_DRAG_SECONDS / max(frames, 1), {})


def _browse(lab: Lab, name: str, code: str) -> Timed:
    start, idle = _now(lab), 0.0
    cell = lab.run(code)
    if name == "H5Web":
        start, idle = _click_in_h5web(lab, cell, "samples", start)
    shown = _appearance(lab, "sample_000003", ".jp-OutputArea [role=treeitem]")
    return Timed(shown - start + idle, {})


def _same_place(ours: Mapping[str, Any], theirs: Mapping[str, Any]) -> None:
    assert ours.get("place") == theirs.get("place"), (ours, theirs)
