"""What leaves playlog for elsewhere: streams, webhooks and exports."""

import csv
import io
import itertools
import json
import queue
import subprocess
import urllib.request
import uuid
from xml.etree import ElementTree

import pytest

from support import BINARY, SAMPLES, eventually
from support.api import Reply, playbook_events
from support.balancer import Server


def stream(api, path, last=None):
    """Each event's id, name and data."""
    request = urllib.request.Request(f"{api.url}/api/v1{path}", headers={"Last-Event-ID": last} if last else {})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=60) as lines:
        fields = {}
        for line in lines:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value
            if line == b"\n" and "data" in fields:
                yield fields["id"], fields["event"], json.loads(fields.pop("data"))


def test_a_stream_follows_a_run_through_another_daemon_and_resumes(machine, api, db):
    other, run = machine.serve("--db", db), uuid.uuid4()
    events = playbook_events({"One": {"a": "ok", "b": "ok"}, "Two": {"a": "failed"}})
    api.send(run, events[:4])
    live = stream(other, f"/runs/{run}/stream")
    seen = list(itertools.islice(live, 3))
    api.send(run, events[4:], first=5)
    seen += live
    assert [name for _, name, _ in seen] == ["run", "task", "result", "result", "task", "result", "end"]
    assert (seen[0][2]["status"], seen[-1][2]["status"]) == ("running", "failed")
    assert list(stream(api, f"/runs/{run}/stream", last=seen[2][0])) == seen[3:]
    assert api.request("GET", "/runs/1/stream", headers={"Last-Event-ID": "yesterday"}).status == 400


def test_a_stream_of_a_long_run_gives_each_task_before_its_results(daemon):
    daemon.add(playbook_events({f"Task {number}": {"a": "ok"} if number % 3 else {} for number in range(1500)}))
    seen = [(name, data) for _, name, data in stream(daemon, "/runs/1/stream")][1:-1]
    assert [data["number"] for name, data in seen if name == "task"] == list(range(1, 1501))
    pairs = [
        (earlier["number"], data["task_number"])
        for (_, earlier), (name, data) in itertools.pairwise(seen)
        if name == "result"
    ]
    assert len(pairs) == 1000 and all(task == own for task, own in pairs)


def test_tail_waits_for_the_next_run_and_outlasts_a_restart(machine, daemon, ansible):
    daemon.add(playbook_events({"Earlier": {"a": "ok"}}))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    tail = machine.start([BINARY, "tail", "--url", daemon.url], **pipes)
    assert "Waiting for the next run" in tail.stderr.readline()
    playbook = ansible.start(daemon.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    before = "".join(iter(tail.stdout.readline, "Wait\n"))
    daemon.kill()
    machine.serve(listen=daemon.url.removeprefix("http://"))
    machine.write("go", "")
    after = tail.stdout.read()
    assert (playbook.wait(), tail.wait(), before.count("  ok "), after.count("  ok ")) == (0, 0, 3, 3)
    assert "Earlier" not in before and "Run 2 (waiting.yml): succeeded" in after


@pytest.fixture
def chat():
    """A webhook's receiver, which answers with `status`."""

    def answer(method, path, body, headers):
        status = server.status
        (server.taken if status == 200 else server.refused).put(json.loads(body))
        return Reply(status, {}, b"")

    with Server(answer) as server:
        server.status, server.taken, server.refused = 200, queue.Queue(), queue.Queue()
        server.next = lambda: server.taken.get(timeout=60)
        yield server


def ending(status, day, **facts):
    result = {"status": status, "payload": {"msg": "<!channel> disk full"}}
    return playbook_events({"Start": {"db-1": result}}, f"2024-05-{day:02}T09:00:00Z", **({"name": "nightly"} | facts))


def test_one_daemon_tells_of_each_recorded_run_that_goes_wrong_or_recovers(machine, db, chat):
    flags = [
        "--db",
        db,
        "--webhook",
        chat.url,
        "--public-url",
        "https://ci.example.org/playlog",
        "--incomplete-after",
        2,
    ]
    first, second = machine.serve(*flags), machine.serve(*flags)
    machine.run("import", "--url", first.url, SAMPLES / "2.22-default-site.log")
    first.add(ending("ok", 1))
    failed = second.add(ending("failed", 2))
    first.send(failed["uuid"], ending("failed", 2))
    first.add(ending("ok", 3))
    second.add(ending("ok", 4))
    first.add([*ending("ok", 5, finish=False), {"type": "run_end", "ending": "aborted", "error": "Interrupted"}])
    second.add(ending("ok", 6, finish=False))
    told = [chat.next() for _ in range(4)]
    assert [(news["event"], news["run"]["id"]) for news in told] == [
        ("failed", 3),
        ("recovered", 4),
        ("aborted", 6),
        ("incomplete", 7),
    ]
    assert told[0]["text"].splitlines() == [
        "nightly failed after 0ms (run 3): 1 failed",
        "• Start on db-1: &lt;!channel&gt; disk full",
        f"https://ci.example.org/playlog/runs/{failed['uuid']}",
    ]
    eventually(lambda: b"playlog_webhooks_waiting 0" in first.request("GET", "/metrics", root="").body)
    assert chat.taken.empty()


def test_only_a_run_that_tried_what_failed_is_a_recovery(machine, db, chat):
    daemon = machine.serve("--db", db, "--webhook", chat.url)
    daemon.add(ending("failed", 1))
    daemon.add(ending("ok", 2, tags=["other"]))
    daemon.add(playbook_events({"Start": {"db-2": "ok"}}, "2024-05-03T09:00:00Z", name="nightly", host_limit="db-2"))
    daemon.add(ending("ok", 4, host_limit="db-1"))
    daemon.add(ending("ok", 5))
    daemon.add(ending("failed", 6))
    assert [chat.next()["run"]["id"] for _ in range(3)] == [1, 4, 6]


def test_news_is_retried_across_a_restart_and_narrowed_by_a_label(machine, db, chat):
    machine.write(".config/playlog/config.toml", f'[[webhooks]]\nurl = "{chat.url}/T0KEN"\nlabel = "prod"\n')
    chat.status, daemon = 503, machine.serve("--db", db)
    daemon.add(ending("failed", 1, labels=["staging"]))
    daemon.add(ending("failed", 2, labels=["prod"]))
    eventually(lambda: daemon.log.read_text().count("tried again") == 2)
    daemon.kill()
    chat.status = 200
    machine.serve("--db", db)
    news = chat.next()
    assert news["run"]["id"] == 2 and news["id"] == chat.refused.get()["id"]
    assert "T0KEN" not in daemon.log.read_text()


def test_junit_has_a_failure_for_each_failed_result(machine, api):
    machine.run("import", "--url", api.url, SAMPLES / "2.22-default-site.log")
    api.add(playbook_events({"<a> & \x00": {"]]>": {"status": "failed", "payload": {"msg": '"\x1b\n'}}}}, finish=False))
    for run in api.list("/runs"):
        report = ElementTree.fromstring(machine.run("export", run["id"], "--format", "junit", "--url", api.url).stdout)
        counts, cut_short = run["counts"], run["status"] == "running"
        assert len(report.findall(".//failure")) == int(report.get("failures")) == counts["failed"] > 0
        assert len(report.findall(".//error")) == counts["unreachable"] + cut_short
        names = {(case.get("classname"), case.get("name")) for case in report.iter("testcase")}
        assert len(names) == sum(counts.values()) + cut_short


def test_csv_holds_no_formula(machine, daemon):
    texts = ["=1+1", "+x", "-x", "@x", " =x", 'a "b",\nc']
    daemon.add(playbook_events({text: {text: {"status": "ok", "message": text}} for text in texts}))
    rows = list(csv.DictReader(io.StringIO(machine.run("export", 1, "--format", "csv").stdout)))
    for column in ("task", "host", "message"):
        assert [row[column] for row in rows] == [f"'{text}" for text in texts[:-1]] + texts[-1:]
