"""A client for the HTTP API."""

import http.client
import json
import urllib.parse
import uuid
from collections import Counter
from dataclasses import dataclass

from .events import lines

REQUEST_TIMEOUT_SECONDS = 120
MAX_PAGE_SIZE = 1000


@dataclass
class Reply:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Api:
    def __init__(self, url, token=None):
        self.url = url
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def request(self, method, path, body=None, headers=None, root="/api/v1", **query):
        """Sends one request, and returns the reply whatever its status."""
        target = root + path
        if query:
            target += "?" + urllib.parse.urlencode(query, doseq=True)
        if isinstance(body, str):
            body = body.encode()

        address = urllib.parse.urlsplit(self.url).netloc
        connection = http.client.HTTPConnection(address, timeout=REQUEST_TIMEOUT_SECONDS)
        try:
            connection.request(method, target, body, self.headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, **query):
        """Returns the JSON of a request that must succeed."""
        reply = self.request("GET", path, **query)
        assert reply.status == 200, reply.body
        return reply.json

    def list(self, path, **query):
        """Returns the items of every page of a list."""
        query.setdefault("limit", MAX_PAGE_SIZE)
        items = []
        while True:
            page = self.get(path, **query)
            items += page["items"]
            if not page["next"]:
                return items
            query["cursor"] = page["next"]

    def metrics(self):
        """Returns the Prometheus text."""
        return self.request("GET", "/metrics", root="").body.decode()

    def send(self, run, events, first=1):
        """Posts one batch to the run with this UUID. `first` is the `seq` of the first event."""
        return self.request("POST", f"/runs/{run}/events", lines(events, first))

    def add(self, events):
        """Stores the events as a new run, and returns that run."""
        run = str(uuid.uuid4())
        reply = self.send(run, events)
        assert reply.json == {"acked": len(events)}
        return self.get(f"/runs/{run}")

    def outcomes(self, run):
        """Counts the run's results by task, host and status."""
        results = self.list(f"/runs/{run['id']}/results")
        return Counter((result["task"], result["host"], result["status"]) for result in results)

    def result(self, run, **query):
        """Returns, with its payload, the only result of the run that passes the filter."""
        [found] = self.list(f"/runs/{run['id']}/results", **query)
        return self.get(f"/runs/{run['id']}/results/{found['number']}")

    def everything(self, run):
        """Returns all that the API says of a run. Its id and arrival are blanked, so that copies compare equal."""
        base = f"/runs/{run['uuid']}"
        parts = {}
        for name in ("plays", "tasks", "hosts", "notices", "records"):
            parts[name] = self.list(f"{base}/{name}")
        # These two lists leave out the content, which takes a request for each item.
        for name in ("results", "files"):
            parts[name] = [self.get(f"{base}/{name}/{item['number']}") for item in self.list(f"{base}/{name}")]
        parts["run"] = [self.get(base)]

        for items in parts.values():
            for item in items:
                item.update(id=None, run_id=None, received_at=None)
        return parts
