"""Drives a real JupyterLab in Chromium, for tests, benchmarks and screenshots.

with open_lab(folder) as lab:
    ui = lab.explore("h5loupe.demo_file(), '/volume'")
    lab.picture().press("ArrowRight")
    lab.painted("/volume [1]")
    assert lab.value("ex.selection") == "1"
    ui.screenshot(path="explorer.png")
"""

import base64
import io
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import nbformat
import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 90_000
SCREEN = {"width": 1280, "height": 900}

_RELOADS = 4
_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
}

_RUN_CELL = """async (code) => {
  const notebook = jupyterapp.shell.currentWidget.content;
  if (notebook.widgets.at(-1).model.sharedModel.getSource())
    notebook.model.sharedModel.addCell({ cell_type: "code" });
  notebook.activeCellIndex = notebook.widgets.length - 1;
  const cell = notebook.activeCell.model;
  cell.sharedModel.setSource(code);
  await jupyterapp.commands.execute("notebook:run-cell");
  return cell.outputs.toJSON().find((output) => output.output_type === "error")?.traceback;
}"""

_EXECUTE = """async ([code, user_expressions]) => {
  const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
  const request = { code, user_expressions, store_history: false, stop_on_error: false };
  return (await kernel.requestExecute(request).done).content;
}"""

# anywidget gives a module two seconds to load, which a busy machine can miss.
_PATIENT_TIMEOUTS = """
const abortAfter = AbortSignal.timeout.bind(AbortSignal);
AbortSignal.timeout = (milliseconds) => abortAfter(30 * milliseconds);
"""

_KERNEL_READY = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.connectionStatus === "connected" && !document.querySelector("#jupyterlab-splash");
}"""


def find_chromium():
    return next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)


@dataclass(frozen=True)
class Server:
    """One Jupyter server, which serves JupyterLab, Notebook and Voila from `root`."""

    address: str
    token: str
    root: Path

    def notebook(self, *cells):
        """Write a new notebook, and return its name."""
        name = f"{secrets.token_hex(4)}.ipynb"
        book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(c) for c in cells or [""]])
        book.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(book, self.root / name)
        return name

    def url(self, route):
        return f"{self.address}{route}?token={self.token}"


@contextmanager
def serve(folder):
    """Run Jupyter on loopback, with all its settings and files in `folder`."""
    folder = Path(folder)
    (root := folder / "notebooks").mkdir(parents=True, exist_ok=True)
    private = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
    private += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
    places = {name: folder / name.lower() for name in private}
    for plugin, values in _SETTINGS.items():
        file = places["JUPYTERLAB_SETTINGS_DIR"] / f"@jupyterlab/{plugin}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    token = secrets.token_hex(16)
    environment = {**os.environ, **{name: str(place) for name, place in places.items()}}
    environment["JUPYTER_TOKEN"] = token
    # So that cells can import the tests' own helpers.
    paths = [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={root}"]
    command += ["--LabApp.expose_app_in_browser=True", "--LabApp.extension_manager=readonly"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    with open(log := folder / "server.log", "w") as output:
        process = psutil.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT)
    try:
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not (port := _listening_port(process)):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        yield Server(f"http://127.0.0.1:{port}/", token, root)
    finally:
        family = [process, *process.children(recursive=True)] if process.poll() is None else []
        for member in family:
            if member.is_running():
                member.kill()
        process.wait()


def _listening_port(process):
    sockets = process.net_connections("tcp4")
    return next((s.laddr.port for s in sockets if s.status == psutil.CONN_LISTEN), None)


@contextmanager
def launch_chromium():
    expect.set_options(timeout=TIMEOUT_MS * 2 / 3)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        yield browser
        browser.close()


@contextmanager
def open_lab(folder, **page_options):
    """Server, browser and notebook in one, for scripts."""
    with serve(folder) as server, launch_chromium() as browser:
        yield Lab(browser, server, **page_options).open()


class Lab:
    """One page with one notebook. Its kernel has h5loupe, h5py and np imported."""

    def __init__(self, browser, server, **page_options):
        self.server = server
        self.errors = []
        permissions = ["clipboard-read", "clipboard-write"]
        context = browser.new_context(
            permissions=permissions, **{"viewport": SCREEN} | page_options
        )
        context.add_init_script(_PATIENT_TIMEOUTS)
        self.page = context.new_page()
        self.page.set_default_timeout(TIMEOUT_MS)
        self.page.on("console", self._log)
        self.page.on("pageerror", lambda error: self._blame(error.stack or error.message))

    def open(self, host="lab"):
        """Open a new notebook in JupyterLab, or with `host="notebook"` in Notebook."""
        # A workspace of its own, or JupyterLab would bring back the tabs of other pages.
        route = f"lab/workspaces/{secrets.token_hex(4)}/tree" if host == "lab" else "notebooks"
        self.page.goto(self.server.url(f"{route}/{self.server.notebook()}"))
        self.page.wait_for_function(_KERNEL_READY)
        if host == "lab":
            self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.execute("import h5loupe, h5py, numpy as np")
        return self

    def run(self, code):
        """Run `code` in a new cell. Returns that cell's locator."""
        traceback = self.page.evaluate(_RUN_CELL, code)
        assert not traceback, _plain(traceback)
        cells = self.page.locator(".jp-CodeCell")
        return cells.nth(cells.count() - 1)

    def explore(self, arguments, name="ex"):
        """Show `h5loupe.explore(arguments)`, kept as `ex`. Returns the explorer's locator."""
        ui = self.run(f"{name} = h5loupe.explore({arguments}); {name}").locator(".h5loupe")
        ui.scroll_into_view_if_needed()
        return ui

    def execute(self, code):
        """Run `code` in the kernel, without a cell."""
        self._execute(code, {})

    def value(self, expression):
        """The value of a Python expression, by way of JSON. Arrays come back as lists."""
        dumps = "__import__('json').dumps(({}), default=lambda x: x.tolist()).encode().hex()"
        result = self._execute("", {"it": dumps.format(expression)})["it"]
        assert result["status"] == "ok", _plain(result["traceback"])
        return json.loads(bytes.fromhex(result["data"]["text/plain"].strip("'")))

    def picture(self, ui=None):
        return (ui or self.page).locator("canvas[role=img]:visible").last

    def painted(self, label, ui=None):
        """Wait until the picture's label contains `label`, such as "/images [0:48]"."""
        picture = self.picture(ui)
        expect(picture).to_have_attribute("aria-label", re.compile(re.escape(label)))
        return picture

    def pixels(self, canvas=None):
        """The RGBA pixels of a canvas, at its own resolution."""
        url = (canvas or self.picture()).evaluate("canvas => canvas.toDataURL()")
        return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))

    def clipboard(self):
        return self.page.evaluate("navigator.clipboard.readText()")

    def theme(self, name):
        """Switch to the "Light" or the "Dark" theme."""
        body, theme = self.page.locator("body"), f"JupyterLab {name}"
        if body.get_attribute("data-jp-theme-name") != theme:
            command = "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})"
            self.page.evaluate(command, theme)
            expect(body).to_have_attribute("data-jp-theme-name", theme)
            expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def reload(self):
        """Save the notebook and load the page again, until its explorers are back."""
        explorers = self.page.locator(".h5loupe")
        count = explorers.count()
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        # On a busy machine JupyterLab can give up on its own restoring of widgets.
        lost = self.page.get_by_text("Error displaying widget")
        for _ in range(_RELOADS):
            self.page.reload()
            self.page.wait_for_function(_KERNEL_READY)
            with suppress(PlaywrightTimeoutError):
                explorers.nth(count - 1).or_(lost).first.wait_for(timeout=TIMEOUT_MS / 2)
            if explorers.count() == count:
                return

    def reset(self):
        """Close every explorer and start again from one empty cell."""
        self.page.evaluate(
            """async () => {
              if (document.fullscreenElement) await document.exitFullscreen();
              const book = jupyterapp.shell.currentWidget.content.model.sharedModel;
              book.addCell({ cell_type: "code" });
              book.deleteCellRange(0, book.cells.length - 1);
            }"""
        )
        self.execute("[v.close() for v in list(vars().values()) if type(v).__name__ == 'Explorer']")
        self.page.set_viewport_size(SCREEN)
        self.theme("Light")
        self.errors.clear()

    def _execute(self, code, expressions):
        reply = self.page.evaluate(_EXECUTE, [code, expressions])
        assert reply["status"] == "ok", _plain(reply.get("traceback", ["aborted"]))
        return reply["user_expressions"]

    def _log(self, message):
        if message.type == "error":
            self._blame(f"{message.text} at {message.location['url']}")

    def _blame(self, text):
        # Our modules are loaded from blobs. Jupyter logs errors of its own, which are not ours.
        if re.search("blob:|h5loupe:|anywidget]", text):
            self.errors.append(text)


def _plain(traceback):
    return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(traceback))
