"""A stand-in for a load balancer or a faulty daemon, on loopback."""

import http.server
import itertools
import threading

from .api import Reply


class Server(http.server.ThreadingHTTPServer):
    """Answers each request with what `answer(method, path, body, headers)` gives, or hangs up if that is None."""

    def __init__(self, answer):
        class Handler(http.server.BaseHTTPRequestHandler):
            def respond(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                if reply := answer(self.command, self.path, body, dict(self.headers)):
                    self.send_response(reply.status)
                    self.send_header("Content-Length", len(reply.body))
                    self.end_headers()
                    self.wfile.write(reply.body)

            do_GET = do_POST = respond

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def balancer(daemons):
    turns = itertools.cycle(daemons)

    def answer(method, path, body, headers):
        try:
            return next(turns).request(method, path, body, root="")
        except OSError:
            return Reply(502, {}, b"Bad Gateway")

    return Server(answer)
