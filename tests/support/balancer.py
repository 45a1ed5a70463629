"""Small HTTP servers on loopback that stand in for a load balancer, a webhook's receiver or a faulty daemon."""

import http.server
import itertools
import threading

from . import POLL_INTERVAL_SECONDS
from .api import Reply


class Handler(http.server.BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.answer(self.command, self.path, body, dict(self.headers))
        if not reply:
            return

        self.send_response(reply.status)
        self.send_header("Content-Length", len(reply.body))
        for name in ("Content-Type", "Retry-After"):
            if name in reply.headers:
                self.send_header(name, reply.headers[name])
        self.end_headers()
        self.wfile.write(reply.body)

    do_GET = respond
    do_POST = respond
    do_PATCH = respond

    def log_message(self, *arguments):
        """Keeps the access log out of the tests' output."""


class Server(http.server.ThreadingHTTPServer):
    """Sends the `Reply` that `answer(method, path, body, headers)` returns, or hangs up if that is None."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer = answer
        self.url = f"http://127.0.0.1:{self.server_port}"
        # Shutting down takes up to one poll interval, which is half a second by default.
        threading.Thread(target=self.serve_forever, args=[POLL_INTERVAL_SECONDS], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def balancer(daemons):
    """Returns a server that forwards requests to the daemons round-robin."""
    backends = itertools.cycle(daemons)

    def forward(method, path, body, headers):
        try:
            return next(backends).request(method, path, body, root="")
        except OSError:
            return Reply(502, {}, b"Bad Gateway")

    return Server(forward)
