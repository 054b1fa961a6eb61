"""Voila, for one cell on the loopback address, with every file of its own in one folder."""

import logging
import os
import secrets
import signal
import threading
import webbrowser
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_core.utils import ensure_async, run_sync
from jupyter_server.auth.identity import IdentityProvider
from tornado import httpserver, ioloop, netutil, web
from traitlets.config import Config
from voila.app import Voila

from h5loupe.errors import ArgumentError
from h5loupe.render.text import printable

_ADDRESS = "127.0.0.1"
_POLL_MS = 100


def serve(cell: str, title: str, folder: Path, port: int, theme: str, browser: bool) -> None:
    """Print the URL, and return once a signal has ended the server and its kernels."""
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(cell)],
        metadata={
            "title": f"{printable(title)} – h5loupe",
            "kernelspec": {"name": "python3", "display_name": "Python", "language": "python"},
        },
    )
    nbformat.write(notebook, folder / "h5loupe.ipynb")
    # No history is kept, and none of the user's start-up scripts runs.
    os.environ["IPYTHONDIR"] = str(folder)
    logging.getLogger("tornado").setLevel(logging.ERROR)
    page = {
        "theme": theme,
        "extension_denylist": ["@jupyter-notebook/lab-extension"],  # fails to load in Voila
        "kernel_spec_manager_class": _ThisPython,
    }
    server = _Server(
        config=Config(VoilaConfiguration=page, KernelManager={"transport_encryption": "auto"}),
        config_file_paths=[],  # Voila would run a voila.py in the working directory
        notebook_path=str(folder / "h5loupe.ipynb"),
        connection_dir_root=str(folder),
        identity_provider_class=_TokenOnly,
        token=secrets.token_hex(24),
        port=port,
        open_browser=browser,
        log_level=logging.ERROR,
    )
    on_terminate = signal.getsignal(signal.SIGTERM)
    server.initialize([])
    signal.signal(signal.SIGTERM, on_terminate)  # Voila's own handler fails until it listens
    server.template_paths.insert(0, str(Path(__file__).with_name("template")))
    server.start()


def _stop_signals() -> list[int]:
    # Closing the terminal, unless under nohup; on Windows, Ctrl-Break.
    closing = getattr(signal, "SIGHUP" if os.name == "posix" else "SIGBREAK")
    is_ignored = signal.getsignal(closing) == signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([] if is_ignored else [closing])]


class _ThisPython(KernelSpecManager):
    """A kernel that the user has installed as "python3" may be one without h5loupe."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options, kernel_dirs=[])


class _TokenOnly(IdentityProvider):
    """Refuses every request without the token or its cookie, instead of offering a login page."""

    async def get_user(self, handler: Any) -> Any:
        user = await ensure_async(super().get_user(handler))
        if user is None:
            handler.set_status(403)
            handler.set_header("Content-Type", "text/plain")
            raise web.Finish("Open the address that h5loupe view printed, with its token.\n")
        return user


class _Server(Voila):
    def listen(self) -> None:
        try:
            sockets = netutil.bind_sockets(self.port, _ADDRESS)
        except OSError as error:
            raise ArgumentError(
                f"Port {self.port} cannot be used: {error.strerror}. "
                "Give another, or leave out --port to take a free one."
            ) from error
        httpserver.HTTPServer(self.app).add_sockets(sockets)
        loop, signals = ioloop.IOLoop.current(), []
        # Polled, since a signal does not wake an idle loop. A second Ctrl-C changes nothing.
        for number in _stop_signals():
            signal.signal(number, lambda received, _: signals.append(received))
        poll = ioloop.PeriodicCallback(lambda: loop.stop() if signals else None, _POLL_MS)
        poll.start()
        url = f"http://{_ADDRESS}:{sockets[0].getsockname()[1]}/?token={self.token}"
        print(f"{url}\nPress Ctrl-C to stop.", flush=True)
        if self.open_browser:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        try:
            loop.start()
        finally:
            poll.stop()
            run_sync(self.kernel_manager.shutdown_all)()
