"""A client for the HTTP API, and events to send it."""

import http.client
import json
import urllib.parse
import uuid
from collections import Counter
from dataclasses import dataclass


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
        connection = http.client.HTTPConnection(urllib.parse.urlsplit(self.url).netloc, timeout=120)
        target = root + path + (f"?{urllib.parse.urlencode(query, doseq=True)}" if query else "")
        try:
            connection.request(
                method, target, body.encode() if isinstance(body, str) else body, self.headers | (headers or {})
            )
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, **query):
        reply = self.request("GET", path, **query)
        assert reply.status == 200, reply.body
        return reply.json

    def list(self, path, **query):
        page = self.get(path, **({"limit": 1000} | query))
        return page["items"] + (self.list(path, **(query | {"cursor": page["next"]})) if page["next"] else [])

    def send(self, run, events, first=1):
        return self.request("POST", f"/runs/{run}/events", lines(events, first))

    def add(self, events):
        run = str(uuid.uuid4())
        reply = self.send(run, events)
        assert reply.json == {"acked": len(events)}
        return self.get(f"/runs/{run}")

    def outcomes(self, run):
        return Counter((r["task"], r["host"], r["status"]) for r in self.list(f"/runs/{run['id']}/results"))

    def result(self, run, **query):
        """The only result of the run that passes the filter, in its single form."""
        (found,) = self.list(f"/runs/{run['id']}/results", **query)
        return self.get(f"/runs/{run['id']}/results/{found['number']}")

    def everything(self, run):
        """All that the API says of a run, but for its id."""
        base = f"/runs/{run['uuid']}"
        parts = {part: self.list(f"{base}/{part}") for part in ("plays", "tasks", "hosts", "notices", "records")}
        for part in ("results", "files"):
            parts[part] = [self.get(f"{base}/{part}/{item['number']}") for item in self.list(f"{base}/{part}")]
        parts["run"] = [self.get(base)]
        return {name: [item | {"id": None, "run_id": None} for item in items] for name, items in parts.items()}


def lines(events, first=1):
    return "".join(json.dumps({"seq": seq, **event}) + "\n" for seq, event in enumerate(events, first))


def playbook_events(tasks, at="2024-05-01T09:00:00Z", finish=True, **facts):
    """A whole run. `tasks` maps each task's name to its hosts' statuses, or to their results' fields."""
    events = [{"type": "run_start", "format": 1, "at": at, **facts}, {"type": "play_start", "name": "Deploy", "at": at}]
    recap = {}
    for number, (name, hosts) in enumerate(tasks.items(), 1):
        role = name.partition(" : ")[0] if " : " in name else None
        events.append(
            {"type": "task_start", "play": 1, "name": name, "role": role, "action": "ansible.builtin.copy", "at": at}
        )
        for host, fields in hosts.items():
            fields = {"status": fields} if isinstance(fields, str) else fields
            events.append({"type": "result", "task": number, "host": host, "started_at": at, "at": at, **fields})
            row = recap.setdefault(host, Counter(ok=0, changed=0, unreachable=0, failed=0))
            row.update({fields["status"], "ok"} if fields["status"] in ("changed", "ignored") else {fields["status"]})
    ending = [{"type": "recap", "hosts": recap}, {"type": "run_end", "ending": "finished", "at": at}]
    return events + ending if finish else events
