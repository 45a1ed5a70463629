"""Posts batches of events to the daemon over HTTP. It runs on the sender's thread, so the rules of `sender` apply."""

from __future__ import annotations

# The socket module would import this codec on first use, and the sender's thread must import nothing.
import encodings.idna  # noqa: F401
import http.client
import json
import ssl
import urllib.parse
from dataclasses import dataclass

from .events import MIB, Json
from .options import Options
from .version import VERSION

REPLY_TIMEOUT_SECONDS = 30
MAX_REPLY_BYTES = MIB

# The daemon gives these for a malformed batch, a deleted run and an event that is too large.
FINAL_REFUSAL_STATUSES = (400, 410, 413)
# The daemon gives 409 for a batch that starts past the next event, and says in `acked` where to go back to.
ACKNOWLEDGING_STATUSES = (200, 409)


@dataclass
class Reply:
    status: int
    # This is empty if the body was not a JSON object.
    body: Json

    def is_acknowledgement(self) -> bool:
        return self.status in ACKNOWLEDGING_STATUSES and "acked" in self.body

    def is_final_refusal(self) -> bool:
        """Whether the daemon would always refuse this batch.

        The status is taken from the daemon's problem document. A proxy's refusal has none, and ends when the proxy is
        repaired. A `foreign_host` refusal ends too, when the daemon is told to accept the host name.
        """
        return self.body.get("status") in FINAL_REFUSAL_STATUSES and self.body.get("code") != "foreign_host"

    def refused_line(self) -> int | None:
        """The line of the batch that a refusal names, as in `line 4: there is no task 9 yet`."""
        place = str(self.body.get("detail")).partition(":")[0]
        word, _, number = place.partition(" ")
        if word == "line" and number.isdecimal():
            return int(number)
        return None


@dataclass
class DaemonClient:
    """Keeps one connection to the daemon, and opens it when it is needed."""

    options: Options
    connection: http.client.HTTPConnection | None = None

    def post_events(self, run_uuid: str, body: bytes) -> Reply:
        if self.connection is not None:
            try:
                return self.post_on(self.connection, run_uuid, body)
            except ConnectionError:
                # The daemon or a proxy may have closed the connection while it was idle.
                self.forget_connection()

        self.connection = open_connection(self.options)
        return self.post_on(self.connection, run_uuid, body)

    def post_on(self, connection: http.client.HTTPConnection, run_uuid: str, body: bytes) -> Reply:
        path_prefix = urllib.parse.urlsplit(self.options.url).path
        headers = request_headers(self.options.token)
        connection.request("POST", f"{path_prefix}/api/v1/runs/{run_uuid}/events", body, headers)
        response = connection.getresponse()
        return Reply(response.status, parse_json_object(response.read(MAX_REPLY_BYTES)))

    def forget_connection(self) -> None:
        """Makes the next request open a new connection."""
        self.connection = None


def open_connection(options: Options) -> http.client.HTTPConnection:
    address = urllib.parse.urlsplit(options.url)
    if address.scheme != "https":
        return http.client.HTTPConnection(address.netloc, timeout=REPLY_TIMEOUT_SECONDS)

    tls = ssl.create_default_context(cafile=options.ca_file)
    # Python 3.13 turns this on, and then refuses an authority from a plain `openssl req -x509`, which has no key usage.
    # The chain, the dates and the name are still checked.
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if options.client_cert:
        # Without a password, OpenSSL would prompt on the terminal for that of an encrypted key.
        tls.load_cert_chain(options.client_cert, options.client_key, password="")
    return http.client.HTTPSConnection(address.netloc, timeout=REPLY_TIMEOUT_SECONDS, context=tls)


def request_headers(token: str | None) -> dict[str, str]:
    headers = {"Content-Type": "application/x-ndjson", "User-Agent": f"playlog-callback/{VERSION}"}
    if token:
        # A newline in a header would raise an error that quotes the token.
        token_without_whitespace = "".join(token.split())
        headers["Authorization"] = f"Bearer {token_without_whitespace}"
    return headers


def parse_json_object(text: bytes) -> Json:
    """Returns an empty object if the text is anything but a JSON object."""
    try:
        value = json.loads(text)
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
