import os
import signal
import socket
import subprocess
import sys
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import psutil
import pytest

from tests.cli.processes import COMMAND, viewing


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_it_opens_its_url_refuses_others_and_ends_cleanly(sample, tmp_path):
    (tmp_path / "voila.py").write_text("raise SystemExit('run from the working directory')")
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "opened $1" >&2\n')
    browser.chmod(0o700)
    with viewing(tmp_path, sample, BROWSER=str(browser)) as (view, url):
        assert view.stderr.readline() == f"opened {url}\n"
        listening = [c.laddr for c in view.net_connections() if c.status == psutil.CONN_LISTEN]
        assert listening == [("127.0.0.1", urlsplit(url).port)]
        root = url.partition("?")[0]
        for route in ("", "?token=", "?token=wrong", "login", "voila/files/h5loupe.ipynb"):
            with pytest.raises(HTTPError, match="403"):
                build_opener(ProxyHandler({})).open(root + route)
        view.send_signal(signal.SIGINT)
        assert view.wait(timeout=60) == 0
        assert view.stderr.read() == ""
    assert not list((tmp_path / "tmp").iterdir())


def test_a_port_in_use(sample):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [*COMMAND, "view", sample, "--no-browser", "--port", port]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert port in done.stderr


def test_without_voila_it_says_what_to_install(cli, sample, monkeypatch):
    monkeypatch.setitem(sys.modules, "voila.app", None)
    monkeypatch.delitem(sys.modules, "h5loupe.cli.server", raising=False)
    status, _, err = cli("view", sample)
    assert status == 2 and 'pip install ".[app]"' in err
