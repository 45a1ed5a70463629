"""The callback and `playlog flush` deliver a waiting journal by the same rules, which tests/journals holds."""

import dataclasses
import fcntl
import http.server
import json
import os
import string
import threading
import time
import tomllib
import uuid

import pytest

from playlog_callback.options import read_options
from playlog_callback.owner import identify_process
from playlog_callback.sender import Sender
from support import ROOT, eventually

JOURNALS = ROOT / "tests/journals"
CASES = tomllib.loads((JOURNALS / "cases.toml").read_text())
# Two lines with this text fill a batch.
LONG_TEXT = "x" * 300_000
# This is above the highest pid that any system gives.
UNUSED_PID = 2**30


def owner_in_state(state):
    this_process = dataclasses.asdict(identify_process(os.getpid()))
    differences = {
        "alive": {},
        # An earlier process had the same pid.
        "dead": {"started": "1"},
        "unknown": {"machine": "elsewhere"},
        "pid in use": {"started": None},
        "pid unused": {"started": None, "pid": UNUSED_PID},
    }
    return this_process | differences[state]


def journal_text(case, run, url):
    template = string.Template((JOURNALS / case["journal"]).read_text())
    owner = json.dumps(owner_in_state(case["owner"]))
    return template.substitute(uuid=run, url=url, owner=owner, long_text=LONG_TEXT)


def prepare_daemon(daemon, case, run, journal_lines):
    """Gives the daemon the history with this run that the case asks for."""
    if "stored" in case:
        reply = daemon.request("POST", f"/runs/{run}/events", "".join(journal_lines[: case["stored"]]))
        assert reply.json == {"acked": case["stored"]}
    if case.get("deleted"):
        assert daemon.request("DELETE", f"/runs/{run}").status == 204


def read_chunked(stream):
    body = b""
    while True:
        size = int(stream.readline(), 16)
        body += stream.read(size)
        stream.readline()
        if size == 0:
            return body


class ProxyHandler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        if self.headers["Transfer-Encoding"] == "chunked":
            body = read_chunked(self.rfile)
        else:
            body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.bodies.append(body.decode())
        self.server.on_request()

        if self.server.refusal_status:
            self.send_error(self.server.refusal_status)
            return
        reply = self.server.playlog.request("POST", self.path, body, root="")
        self.send_response(reply.status)
        self.send_header("Content-Length", len(reply.body))
        self.end_headers()
        self.wfile.write(reply.body)


class RecordingProxy(http.server.ThreadingHTTPServer):
    """Keeps the body of each request. It forwards the request to the daemon, unless it has a `refusal_status`."""

    def __init__(self, daemon, refusal_status=None, on_request=lambda: None):
        super().__init__(("127.0.0.1", 0), ProxyHandler)
        self.playlog = daemon
        self.refusal_status = refusal_status
        self.on_request = on_request
        self.bodies = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def send_with_callback(spool, url):
    """Does what the callback's thread does once the daemon has answered it. Returns whether nothing failed."""
    sender = Sender(read_options({"url": url, "spool_dir": spool}.get))
    sender.has_reached_daemon = True
    try:
        sender.send_one_leftover_journal()
    except OSError:
        return False
    return True


def outcome_of(journal):
    outcomes = {(): "deleted", (journal.name,): "kept", (f"{journal.stem}.refused",): "set aside"}
    files_in_spool = tuple(os.listdir(journal.parent))
    return outcomes[files_in_spool]


@pytest.mark.parametrize("sender", ["callback", "flush"])
@pytest.mark.parametrize("name", CASES)
def test_a_waiting_journal_is_sent_and_then_kept_deleted_or_set_aside(request, machine, daemon, name, sender):
    case = CASES[name]
    expected = case.get(sender, case)
    run = uuid.uuid4()

    with RecordingProxy(daemon, case.get("proxy_status")) as proxy:
        text = journal_text(case, run, proxy.url)
        journal_lines = text.splitlines(keepends=True)
        prepare_daemon(daemon, case, run, journal_lines)
        journal = machine.write(f"waiting/{run}.jsonl", text)
        written_at = time.time() - case.get("age_hours", 0) * 3600
        os.utime(journal, (written_at, written_at))

        is_blocked = "proxy_status" in case
        if case.get("locked"):
            holder = journal.open("a")
            request.addfinalizer(holder.close)
            fcntl.flock(holder, fcntl.LOCK_EX)

        if sender == "callback":
            assert send_with_callback(journal.parent, proxy.url) != is_blocked
        else:
            is_failure = is_blocked or expected["outcome"] == "set aside"
            machine.run("flush", "--spool-dir", journal.parent, status=1 if is_failure else 0)

    expected_bodies = ["".join(journal_lines[first - 1 : last]) for first, last in expected["sent"]]
    assert proxy.bodies == expected_bodies
    assert outcome_of(journal) == expected["outcome"]
    if "results" in case:
        assert len(daemon.list(f"/runs/{run}/results")) == case["results"]


def test_a_starting_daemon_keeps_what_comes_before_a_damaged_line(machine):
    first = machine.serve()
    first.kill()
    run = uuid.uuid4()
    text = journal_text(CASES["damaged-line-in-a-later-batch"], run, first.url)
    journal = machine.write(machine.spool / f"{run}.jsonl", text)

    daemon = machine.serve(listen=first.url.removeprefix("http://"))
    eventually(journal.with_suffix(".refused").exists)
    assert len(daemon.list(f"/runs/{run}/results")) == 5


@pytest.mark.parametrize("name", ["ended", "damaged-line-in-a-later-batch"])
def test_a_journal_that_another_sender_takes_meanwhile_is_no_failure(machine, daemon, name):
    spool = machine.home / "waiting"

    def take_all():
        for journal in spool.glob("*.jsonl"):
            journal.rename(journal.with_suffix(".refused"))

    with RecordingProxy(daemon, on_request=take_all) as proxy:
        # One goes while it is being sent, and the other before its turn.
        for run in (uuid.uuid4(), uuid.uuid4()):
            machine.write(spool / f"{run}.jsonl", journal_text(CASES[name], run, proxy.url))
        assert "not sent" not in machine.run("flush", "--spool-dir", spool).stderr
    assert len(daemon.list("/runs")) == 1


def test_flush_leaves_a_file_alone_that_is_not_named_as_a_journal(machine):
    notes = machine.write("waiting/notes.jsonl", "milk\n")
    assert "does not begin as a journal" in machine.run("flush", "--spool-dir", notes.parent, status=1).stderr
    assert notes.exists()


@pytest.mark.parametrize("damage", ['{"seq":5,"ty', '{"seq":5,"type":"amend","result":7,"status":"ok"}', ""])
def test_an_import_keeps_what_comes_before_a_damaged_line(machine, db, damage):
    whole, following = (journal_text(CASES["ended"], uuid.uuid4(), "http://127.0.0.1:1") for _ in range(2))
    lines = whole.splitlines(keepends=True)
    damaged = "".join([*lines[:4], damage + "\n", lines[4].replace(":5,", ":6,"), following])

    done = machine.run("import", "--db", db, "--json", machine.write("damaged.jsonl", damaged), status=1)
    runs = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(run["status"], run["counts"]["ok"]) for run in runs] == [("incomplete", 1), ("succeeded", 1)]
    assert "the rest of that run was left out" in done.stderr

    [repaired] = machine.json("import", "--db", db, machine.write("whole.jsonl", whole))
    assert (repaired["id"], repaired["outcome"], repaired["status"]) == (1, "updated", "succeeded")


def test_a_damaged_export_gives_way_to_a_whole_one(machine, db):
    machine.run("import", "-", stdin=b"PLAY [a] ***\nTASK [b] ***\nok: [web1]\nok: [web2]\n")
    export = machine.run("export", 1).stdout
    machine.run("import", "--db", db, "-", stdin=export.replace('"web2"', "").encode(), status=1)
    [run] = machine.json("import", "--db", db, "-", stdin=export.encode())
    assert (run["outcome"], run["counts"]["ok"]) == ("updated", 2)


def test_each_journal_has_a_case():
    assert {path.name for path in JOURNALS.glob("*.jsonl")} == {case["journal"] for case in CASES.values()}
