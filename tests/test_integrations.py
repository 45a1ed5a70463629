"""What playlog sends to other programs: streams, webhooks and exports."""

import csv
import io
import itertools
import json
import re
import subprocess
import time
import urllib.request
import uuid
from email.utils import formatdate
from xml.etree import ElementTree

import pytest

from support import BINARY, SAMPLES, eventually
from support.api import Api
from support.environments import environment
from support.events import playbook_events
from support.webhooks import WebhookReceiver


def stream(api, path, last=None):
    """Yields the id, the name and the data of each server-sent event."""
    request = urllib.request.Request(f"{api.url}/api/v1{path}", headers={"Last-Event-ID": last} if last else {})
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request, timeout=60) as lines:
        fields = {}
        for line in lines:
            name, _, value = line.decode().rstrip("\n").partition(": ")
            fields[name] = value
            if line == b"\n" and "data" in fields:
                yield fields["id"], fields["event"], json.loads(fields.pop("data"))


def test_a_stream_follows_a_run_through_another_daemon_and_resumes(machine, api, db):
    other = machine.serve("--db", db)
    run = uuid.uuid4()
    events = playbook_events({"One": {"a": "ok", "b": "ok"}, "Two": {"a": "failed"}})
    api.send(run, events[:4])
    live = stream(other, f"/runs/{run}/stream")
    seen = list(itertools.islice(live, 3))
    api.send(run, events[4:], first=5)
    seen += live
    assert [name for _, name, _ in seen] == ["run", "task", "result", "result", "task", "result", "end"]
    assert seen[0][2]["status"] == "running"
    assert seen[-1][2]["status"] == "failed"
    assert list(stream(api, f"/runs/{run}/stream", last=seen[2][0])) == seen[3:]
    assert api.request("GET", "/runs/1/stream", headers={"Last-Event-ID": "yesterday"}).status == 400
    for path in ["/runs/1/stream", "/stream"]:
        assert api.request("GET", path, headers={"Last-Event-ID": seen[-1][0]}).status == 204


def test_a_stream_of_a_long_run_gives_each_task_before_its_results(daemon):
    daemon.add(playbook_events({f"Task {number}": {"a": "ok"} if number % 3 else {} for number in range(1500)}))
    seen = [(name, data) for _, name, data in stream(daemon, "/runs/1/stream")][1:-1]
    assert [data["number"] for name, data in seen if name == "task"] == list(range(1, 1501))
    pairs = [
        (earlier["number"], data["task_number"])
        for (_, earlier), (name, data) in itertools.pairwise(seen)
        if name == "result"
    ]
    assert len(pairs) == 1000
    assert all(task == own for task, own in pairs)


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
    assert playbook.wait() == 0
    assert tail.wait() == 0
    assert before.count("  ok ") == 3
    assert after.count("  ok ") == 3
    assert "Earlier" not in before
    assert "Run 2 (waiting.yml): succeeded" in after


@pytest.fixture
def receiver():
    with WebhookReceiver() as server:
        yield server


def nightly_events(status, day, **metadata):
    result = {"status": status, "payload": {"msg": "<!channel> disk full"}}
    return playbook_events({"Start": {"db-1": result}}, f"2024-05-{day:02}T09:00:00Z", name="nightly", **metadata)


@pytest.mark.parametrize("form", ["seconds", "date"])
def test_a_webhook_is_left_alone_for_as_long_as_it_asks(machine, receiver, form):
    receiver.status = 429
    receiver.headers = {"Retry-After": "900" if form == "seconds" else formatdate(time.time() + 900, usegmt=True)}
    daemon = machine.serve("--webhook", receiver.url)
    daemon.add(nightly_events("failed", 1))
    planned = eventually(lambda: re.search(r"tried again in (\d+) s", daemon.log.read_text()))
    # Without the header, the first pause is a second.
    assert 600 < int(planned[1]) <= 900


def test_a_run_that_cannot_be_read_holds_up_a_webhook_for_no_more_than_a_day(machine, receiver, db, sql):
    receiver.status = 503
    daemon = machine.serve("--db", db, "--webhook", receiver.url)
    daemon.add(nightly_events("failed", 1))
    eventually(lambda: "tried again" in daemon.log.read_text())
    daemon.kill()
    sql("UPDATE runs SET status = 'damaged'")
    sql("UPDATE outbox SET created_at = 0, due_at = 0")

    receiver.status = 200
    daemon = machine.serve("--db", db, "--webhook", receiver.url)
    later = daemon.add(playbook_events({"Ping": {"other": "failed"}}, name="another series"))
    assert receiver.next_accepted()["run"]["id"] == later["id"]
    assert "a run that cannot be read" in daemon.log.read_text()


def test_a_client_that_is_generated_from_the_openapi_document_lists_runs(machine, daemon):
    daemon.add(nightly_events("failed", 1))
    tools = environment("openapi") / "bin"
    document = machine.write("openapi.json", json.dumps(daemon.get("/openapi.json")))

    def run(*command):
        env = machine.env | {"PATH": f"{tools}:{machine.env['PATH']}"}
        done = subprocess.run(command, cwd=machine.home, env=env, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(tools / "openapi-spec-validator", document)
    run(tools / "openapi-python-client", "generate", "--path", document, "--meta", "none", "--output-path", "generated")
    program = f"""
from generated import Client
from generated.api.default import list_runs

for run in list_runs.sync(client=Client("{daemon.url}")).items:
    print(run.id, run.name, run.status)
"""
    assert run(tools / "python", "-c", program) == "1 nightly failed\n"


def test_the_guards_refusals_are_counted_in_the_metrics(machine):
    token = machine.run("token", "create", "prometheus", "--scope", "read").stdout.strip()
    daemon = machine.serve()
    assert [daemon.request("GET", "/runs").status for _ in range(3)] == [401] * 3
    assert re.search(r'playlog_http_responses_total\{\w+="4xx"\} 3\n', Api(daemon.url, token).metrics())


def test_one_daemon_announces_each_recorded_run_that_goes_wrong_or_recovers(machine, db, receiver):
    public_url = "https://ci.example.org/playlog"
    flags = ["--db", db, "--webhook", receiver.url, "--public-url", public_url, "--incomplete-after", 2]
    first = machine.serve(*flags)
    second = machine.serve(*flags)
    machine.run("import", "--url", first.url, SAMPLES / "2.22-default-site.log")
    first.add(nightly_events("ok", 1))
    failed = second.add(nightly_events("failed", 2))
    first.send(failed["uuid"], nightly_events("failed", 2))
    first.add(nightly_events("ok", 3))
    second.add(nightly_events("ok", 4))
    first.add(
        [*nightly_events("ok", 5, finish=False), {"type": "run_end", "ending": "aborted", "error": "Interrupted"}]
    )
    second.add(nightly_events("ok", 6, finish=False))
    deliveries = [receiver.next_accepted() for _ in range(4)]
    assert [(delivery["event"], delivery["run"]["id"]) for delivery in deliveries] == [
        ("failed", 3),
        ("recovered", 4),
        ("aborted", 6),
        ("incomplete", 7),
    ]
    assert deliveries[0]["text"].splitlines() == [
        "nightly failed after 0ms (run 3): 1 failed",
        "• Start on db-1: &lt;!channel&gt; disk full",
        f"https://ci.example.org/playlog/runs/{failed['uuid']}",
    ]
    eventually(lambda: "playlog_webhooks_waiting 0" in first.metrics())
    assert receiver.accepted.empty()


def test_only_a_run_that_tried_what_failed_is_a_recovery(machine, db, receiver):
    daemon = machine.serve("--db", db, "--webhook", receiver.url)
    daemon.add(nightly_events("failed", 1))
    daemon.add(playbook_events({"Other": {"db-1": "ok"}}, "2024-05-02T09:00:00Z", name="nightly", tags=["other"]))
    daemon.add(playbook_events({"Start": {"db-2": "ok"}}, "2024-05-03T09:00:00Z", name="nightly", host_limit="db-2"))
    daemon.add(nightly_events("ok", 4, host_limit="db-1"))
    daemon.add(nightly_events("ok", 5))
    daemon.add(nightly_events("failed", 6))
    assert [receiver.next_accepted()["run"]["id"] for _ in range(3)] == [1, 4, 6]


def test_a_message_says_that_a_run_matched_no_host(machine, db, receiver):
    daemon = machine.serve("--db", db, "--webhook", receiver.url, "--incomplete-after", 2)
    start, play, *ending = playbook_events({}, name="nightly")
    warning = {"type": "notice", "level": "warning", "text": "Could not match supplied host pattern, ignoring: wbe"}
    # A success is announced only after bad news, so the run first falls silent.
    run = daemon.add([start, play, warning])
    assert receiver.next_accepted()["event"] == "incomplete"
    daemon.send(run["uuid"], ending, first=4)
    assert f"• It matched no host. Ansible warned: {warning['text']}" in receiver.next_accepted()["text"]


RENDER_MARKDOWN = "import sys, markdown_it; print(markdown_it.MarkdownIt('js-default').render(sys.argv[1]))"


def test_no_text_of_a_run_becomes_formatting_in_a_chat(machine, receiver):
    daemon = machine.serve("--webhook", receiver.url)
    message = r"rm *.log *.tmp, __init__.py, _a b_, ~~gone~~, <**b**>, C:\*\. and `id`"
    result = {"status": "failed", "payload": {"msg": message}}
    daemon.add(playbook_events({"Tidy": {"web_01": result}}, name="*nightly*"))
    text = receiver.next_accepted()["text"]

    # Slack's renderer is not published. It formats nothing in code, and no underscore inside a word.
    assert re.findall(r"\w*[*_~]\w*", re.sub(r"`[^`]+`", "", text)) == ["web_01"]

    # Mattermost reads the text as Markdown.
    command = [environment("openapi") / "bin/python", "-c", RENDER_MARKDOWN, text]
    rendered = ElementTree.fromstring(subprocess.check_output(command))
    assert {element.tag for element in rendered.iter()} == {"p", "code"}
    summary, failure, _link = "".join(rendered.itertext()).splitlines()
    assert summary.startswith("*nightly* failed")
    assert failure == "• Tidy on web_01: " + message.replace("`", "\u02cb")


def test_a_delivery_is_retried_across_a_restart_and_narrowed_by_a_label(machine, db, receiver):
    machine.write(".config/playlog/config.toml", f'[[webhooks]]\nurl = "{receiver.url}/T0KEN"\nlabel = "prod"\n')
    receiver.status = 503
    daemon = machine.serve("--db", db)
    daemon.add(nightly_events("failed", 1, labels=["staging"]))
    daemon.add(nightly_events("failed", 2, labels=["prod"]))
    eventually(lambda: daemon.log.read_text().count("tried again") == 2)
    daemon.kill()
    receiver.status = 200
    machine.serve("--db", db)
    delivery = receiver.next_accepted()
    assert delivery["run"]["id"] == 2
    assert delivery["id"] == receiver.refused.get()["id"]
    assert "T0KEN" not in daemon.log.read_text()


def test_junit_has_a_failure_for_each_failed_result(machine, api):
    machine.run("import", "--url", api.url, SAMPLES / "2.22-default-site.log")
    api.add(playbook_events({"<a> & \x00": {"]]>": {"status": "failed", "payload": {"msg": '"\x1b\n'}}}}, finish=False))
    for run in api.list("/runs"):
        report = ElementTree.fromstring(machine.run("export", run["id"], "--format", "junit", "--url", api.url).stdout)
        counts = run["counts"]
        cut_short = run["status"] == "running"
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
