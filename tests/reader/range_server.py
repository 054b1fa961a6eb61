"""A web server on loopback that serves a folder, counts what it sends, and can misbehave."""

import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


class RangeServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.bytes_sent = 0
        self.honours_ranges = self.sends_validator = True
        self.before_reply = lambda request: None
        """Called with each request. It may return a status to fail with."""
        self.stopping = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        """Clients hang up on purpose."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if "Range" not in self.headers:  # Refused an object, s3fs tries to list it as a folder.
            return self.do_HEAD()
        server = self.server
        self.start, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        server.requests.append(self.path)
        url = urlsplit(self.path)
        file = server.folder / (url.path[1:] or url.query)
        if status := server.before_reply(self) or (None if file.is_file() else 404):
            return self.send_error(status)
        data = file.read_bytes()
        if server.honours_ranges and self.start >= len(data):
            return self.send_error(416)
        body = data[self.start : last + 1] if server.honours_ranges else data
        self.send_response(206 if server.honours_ranges else 200)
        if server.honours_ranges:
            span = f"{self.start}-{self.start + len(body) - 1}"
            self.send_header("Content-Range", f"bytes {span}/{len(data)}")
        if server.sends_validator:
            self.send_header("ETag", f'"{hash(data)}"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        server.bytes_sent += len(body)
        return self.wfile.write(body)

    def do_HEAD(self):
        """Enough to stand in for an S3 endpoint that fails."""
        self.send_error(self.server.before_reply(self) or 405)

    def log_message(self, *_):
        pass
