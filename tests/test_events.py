"""Delivery: what an acknowledgement promises, on both databases."""

import gzip
import http.client
import random
import signal
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import eventually
from support.events import lines, playbook_events

EVENTS = playbook_events(
    {
        "Install": {"web1": {"status": "changed", "changed": True, "payload": {"rc": 0}}, "web2": "ok"},
        "Start": {"web1": "ok", "web2": {"status": "failed", "payload": {"msg": "no space", "stderr": "df: full"}}},
    },
    labels=["prod"],
)


def test_repeated_and_overlapping_batches_change_nothing(api):
    whole = api.add(EVENTS)
    pieces = str(uuid.uuid4())
    rng = random.Random(1)
    acked = 0
    while acked < len(EVENTS):
        start = rng.randint(0, acked)
        end = rng.randint(start + 1, min(len(EVENTS), acked + 2))
        reply = api.send(pieces, EVENTS[start:end], first=start + 1).json
        acked = max(acked, end)
        assert reply == {"acked": acked}
    assert api.send(pieces, EVENTS).json == {"acked": len(EVENTS)}
    expected = api.everything(whole)
    expected["run"][0]["uuid"] = pieces
    assert api.everything({"uuid": pieces}) == expected
    assert expected["results"][3]["message"] == "no space\ndf: full"


def test_a_gap_is_refused_with_what_is_held(api):
    run = uuid.uuid4()
    assert api.send(run, EVENTS[3:], first=4).json["acked"] == 0
    assert api.list("/runs") == []
    api.send(run, EVENTS[:2])
    reply = api.send(run, EVENTS[3:], first=4)
    assert reply.status == 409
    assert reply.json["acked"] == 2


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("{not json", "key must be a string"),
        ("[1]", "expected a JSON object"),
        ('{"type": "notice"}', "missing field `seq`"),
        ('{"seq": 9, "type": "notice"}', "seq 9 does not follow 3"),
        ('{"seq": 4, "type": "result", "task": 1, "host": "web1", "status": "fine"}', "unknown variant `fine`"),
        ('{"seq": 4, "type": "result", "task": 2, "host": "web1", "status": "ok"}', "there is no task 2"),
        ('{"seq": 4, "type": "amend", "result": 1, "status": "ok"}', "there is no result 1"),
        ('{"seq": 4, "type": "record", "key": "k", "value": ' + "[" * 200 + "]" * 200 + "}", "nests deeper"),
    ],
)
def test_a_malformed_batch_is_refused_by_line_and_stores_nothing(daemon, line, reason):
    run = uuid.uuid4()
    daemon.send(run, EVENTS[:1])
    reply = daemon.request("POST", f"/runs/{run}/events", lines(EVENTS[1:3], first=2) + line)
    assert reply.status == 400
    assert reply.headers["Content-Type"] == "application/problem+json"
    assert reply.json["detail"].startswith("line 3: ")
    assert reason in reply.json["detail"]
    assert daemon.get(f"/runs/{run}")["play_count"] == 0


def test_a_bad_batch_harms_none_committed_beside_it(api):
    bad = [*EVENTS[:3], {"type": "task_end", "task": 7, "at": "2024-05-01T09:00:00Z"}]
    with ThreadPoolExecutor(8) as pool:
        statuses = list(pool.map(lambda n: api.send(uuid.uuid4(), bad if n % 2 else EVENTS).status, range(40)))
    assert statuses == [200, 400] * 20
    assert [run["recap_check"] for run in api.list("/runs")] == ["matches"] * 20


def test_a_newer_callbacks_events_and_fields_are_tolerated(api):
    newer = [event | {"novelty": {"a": 1}} for event in EVENTS]
    newer.insert(2, {"type": "weather", "sky": "clear"})
    reply = api.request("POST", f"/runs/{uuid.uuid4()}/events", gzip.compress(lines(newer).encode()))
    assert reply.json == {"acked": len(newer)}
    assert api.get("/runs/last")["recap_check"] == "matches"


def test_an_amendment_moves_a_result_and_its_totals(api):
    run = api.add(EVENTS[:-2])
    assert run["status"] == "running"
    assert run["counts"]["failed"] == 1
    recap = {"web1": {"ok": 2, "changed": 1}, "web2": {"ok": 1, "failed": 0, "rescued": 1}}
    ending = [{"type": "amend", "result": 4, "status": "rescued"}, {"type": "recap", "hosts": recap}]
    api.send(run["uuid"], ending, first=len(EVENTS) - 1)
    run = api.get("/runs/last")
    assert run["status"] == "succeeded"
    assert run["recap_check"] == "matches"
    assert run["counts"]["failed"] == 0
    assert [result["number"] for result in api.list("/results", status="rescued")] == [4]
    for part in ("plays", "tasks", "hosts"):
        assert api.list(f"/runs/last/{part}")[-1]["counts"]["rescued"] == 1


def test_a_recap_that_disagrees_is_kept_and_reported(api):
    recap = {"web1": {"ok": 2, "changed": 1, "failed": 0}, "web2": {"ok": 0, "failed": 1}}
    run = api.add([*EVENTS[:-2], {"type": "recap", "hosts": recap}])
    assert run["recap_check"] == "differs"
    assert run["recap_differences"] == [{"host": "web2", "counter": "ok", "recap": 0, "counted": 1}]
    unprinted = dict.fromkeys(["changed", "unreachable", "skipped", "rescued", "ignored"])
    assert api.list("/runs/last/hosts")[1]["recap"] == recap["web2"] | unprinted


def test_text_that_postgres_refuses_is_read_back_alike(api):
    odd = "nul \0, \ufdd00 and 日本"
    events = playbook_events({odd: {odd: {"status": "failed", "payload": {"msg": odd}}}}, name=odd, labels=[odd])
    run = api.add([*events[:-2], {"type": "notice", "level": "warning", "text": odd}, *events[-2:]])
    result = api.result(run, host=odd, task="nul \0*")
    assert [run["name"], result["task"], result["host"], result["message"], result["payload"]["msg"]] == [odd] * 5
    assert api.list("/runs/last/notices")[0]["text"] == api.list("/runs", label=odd)[0]["labels"][0] == odd


def test_a_silent_run_becomes_incomplete_and_a_heartbeat_revives_it(machine, db):
    api = machine.serve("--db", db, "--incomplete-after", 1)
    run = api.add(EVENTS[:4])["uuid"]
    eventually(lambda: api.get(f"/runs/{run}")["status"] == "incomplete")
    api.kill()
    api = machine.serve("--db", db)
    api.send(run, EVENTS[:4])
    assert api.get(f"/runs/{run}")["status"] == "incomplete"
    assert api.send(run, []).json == {"acked": 4}
    assert api.get(f"/runs/{run}")["status"] == "running"
    assert api.send(uuid.uuid4(), []).json == {"acked": 0}
    assert len(api.list("/runs")) == 1


def test_a_deleted_run_stays_deleted_and_leaves_no_rows(api, sql):
    source = {"type": "file", "path": "site.yml", "content": "- hosts: all"}
    kept, gone = (api.add([*EVENTS[:-2], source, source | {"path": name, "content": name}]) for name in "ab")
    assert api.request("DELETE", f"/runs/{gone['id']}").status == 204
    assert api.request("GET", f"/runs/{gone['id']}").status == 404
    assert api.send(gone["uuid"], EVENTS).status == 410
    assert api.get(f"/runs/{kept['id']}/files/1")["content"] == source["content"]
    assert sql("SELECT count(*) FROM files") == [("2",)]
    api.request("DELETE", "/runs/last")
    for table in "runs run_labels plays tasks task_kinds run_hosts results messages blocks files run_files".split():
        assert sql(f"SELECT count(*) FROM {table}") == [("0",)], table
    assert api.add(EVENTS)["id"] > gone["id"]


def test_sigterm_lets_an_accepted_batch_finish(machine, db):
    api = machine.serve("--db", db)
    body = lines(EVENTS).encode()
    connection = http.client.HTTPConnection(api.url.removeprefix("http://"))
    connection.putrequest("POST", f"/api/v1/runs/{uuid.uuid4()}/events")
    connection.putheader("Content-Length", len(body))
    connection.putheader("Expect", "100-continue")
    connection.endheaders()
    assert connection.sock.recv(1024).startswith(b"HTTP/1.1 100")
    api.process.send_signal(signal.SIGTERM)
    eventually(lambda: "stopping" in api.log.read_text())
    connection.send(body)
    assert connection.getresponse().status == 200
    assert api.process.wait() == 0
    assert machine.json("runs", "--db", db)[0]["status"] == "failed"


def test_a_later_format_is_not_refused_for_good(daemon):
    reply = daemon.send(uuid.uuid4(), [{"type": "run_start", "format": 2, "source": "new"}])
    assert reply.status == 422
    assert "upgrade" in reply.json["detail"]


def test_series_too_long_to_index_are_cut_and_stay_apart(api):
    hosts = random.Random(1).randbytes(5000).hex()
    one, other = (api.add(playbook_events({}, playbook="site.yml", inventory=hosts + last))["series"] for last in "ab")
    assert one != other
    assert len(api.list("/runs", series=one)) == 1
