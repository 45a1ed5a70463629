"""Whatever happens to the daemon or the controller, the playbook is unharmed and what it did arrives once."""

import contextlib
import http.client
import http.server
import json
import os
import random
import re
import resource
import signal
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import eventually, free_port
from support.api import Api, Reply
from support.balancer import Server
from support.clock import ClockJump
from support.controller import recorded_uuids
from support.events import lines, playbook_events


def warnings(output):
    return re.findall(r"\[WARNING\]: playlog: .*", output)


@pytest.fixture
def address():
    return f"127.0.0.1:{free_port()}"


@contextlib.contextmanager
def faulty_daemon(machine, fault, address):
    """Yields the URL of a daemon that has this fault."""
    released = threading.Event()

    def stall(*_):
        released.wait(120)

    answers = {
        "slow": stall,
        "failing": lambda *_: Reply(500, {}, b'{"detail": "broken"}'),
        "not playlog": lambda *_: Reply(200, {}, b"<html>Welcome</html>"),
        "hanging up": lambda *_: None,
    }
    if fault in answers:
        with Server(answers[fault]) as server:
            yield server.url
            released.set()
    else:
        if fault == "frozen":
            machine.serve(listen=address).process.send_signal(signal.SIGSTOP)
        yield f"http://{address}"


@pytest.mark.parametrize("fault", ["absent", "frozen", "slow", "failing", "not playlog", "hanging up"])
def test_a_faulty_daemon_costs_one_warning_and_the_run_waits(ansible, machine, address, fault):
    with faulty_daemon(machine, fault, address) as url:
        output = ansible.run(url, "quick.yml", status=2)
    [journal] = machine.spool.iterdir()
    [warning] = warnings(output)
    assert f"waiting in {journal}" in warning
    assert "Traceback" not in output
    [run] = machine.json("import", journal, "--db", "elsewhere.db")
    assert run["status"] == "failed"
    assert run["recap_check"] == "matches"


def test_a_run_arrives_when_a_killed_daemon_returns_during_it(ansible, machine, address):
    first = machine.serve("--db", "history.db", listen=address)
    playbook = ansible.start(first.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    eventually(lambda: len(first.list("/results")) == 3)
    first.kill()
    # A daemon that has lost everything makes the sender go back to the start.
    second = machine.serve("--db", "new.db", listen=address, env={"PLAYLOG_SPOOL_DIR": "none"})
    machine.write("go", "")
    assert warnings(playbook.communicate()[0]) == []
    assert playbook.returncode == 0
    assert [(run["status"], run["recap_check"]) for run in second.list("/runs")] == [("succeeded", "matches")]


@pytest.mark.parametrize("way", ["next run", "flush", "daemon's start"])
def test_a_waiting_journal_arrives_by_itself_and_only_at_its_own_daemon(ansible, machine, address, way):
    [waiting] = recorded_uuids(ansible.run(f"http://{address}", "quick.yml", status=2))
    journal = machine.spool / f"{waiting}.jsonl"
    foreign = machine.spool / f"{uuid.uuid4()}.jsonl"
    foreign.write_text(journal.read_text().replace(address, "127.0.0.1:1").replace(waiting, foreign.stem))
    with journal.open("a") as file:
        file.write('{"seq": 99, "type": "torn')
    daemon = machine.serve(listen=address, env={} if way == "daemon's start" else {"PLAYLOG_SPOOL_DIR": "none"})
    if way == "next run":
        ansible.record(daemon, "nested.yml")
    elif way == "flush":
        assert "Sent 1 journal" in machine.run("flush", status=1).stderr
    eventually(lambda: list(machine.spool.iterdir()) == [foreign])
    assert daemon.get(f"/runs/{waiting}")["recap_check"] == "matches"
    assert daemon.request("GET", f"/runs/{foreign.stem}").status == 404


@pytest.mark.parametrize("way", ["next run", "flush"])
def test_a_journal_refused_for_good_is_set_aside_and_blocks_no_other(ansible, machine, daemon, way):
    def write_journal(run, events):
        owner = {"machine": "elsewhere", "pid": 1, "started": "1"}
        events[0] |= {"uuid": run, "url": daemon.url, "owner": owner}
        # The callback writes JSON with no spaces.
        compact = [json.dumps(json.loads(line), separators=(",", ":")) + "\n" for line in lines(events).splitlines()]
        machine.write(machine.spool / f"{run}.jsonl", "".join(compact))

    broken, sound, unfinished = (f"{digit * 8}-0000-4000-8000-000000000000" for digit in "123")
    write_journal(broken, [*playbook_events({}, finish=False), {"type": "amend", "result": 7, "status": "ok"}])
    write_journal(sound, playbook_events({"Ping": {"web1": "ok"}}))
    write_journal(unfinished, playbook_events({}, finish=False))
    if way == "flush":
        assert "set aside" in machine.run("flush", status=1).stderr
    else:
        ansible.record(daemon, "nested.yml")
    # The last one's owner is on another machine, and may yet write more.
    assert sorted(path.name for path in machine.spool.iterdir()) == [f"{broken}.refused", f"{unfinished}.jsonl"]
    assert [daemon.get(f"/runs/{run}")["status"] for run in (sound, unfinished)] == ["succeeded", "running"]


def test_a_proxys_refusal_leaves_the_journal_waiting(ansible, machine):
    class Refusing(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            self.send_error(400, "The plain HTTP request was sent to an HTTPS port")

    with http.server.HTTPServer(("127.0.0.1", 0), Refusing) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        assert "it answered 400" in ansible.run(f"http://127.0.0.1:{proxy.server_port}", "quick.yml", status=2)
        machine.run("flush", status=1)
        proxy.shutdown()
    assert [path.suffix for path in machine.spool.iterdir()] == [".jsonl"]


@pytest.mark.parametrize("fault", ["unwritable", "over its cap", "disk full"])
def test_trouble_with_the_spool_costs_only_the_recording(ansible, machine, address, fault):
    env = {
        "unwritable": {"PLAYLOG_SPOOL_DIR": f"{machine.write('file', '')}/spool"},
        "over its cap": {"PLAYLOG_SPOOL_LIMIT_MB": "0.001"},
        "disk full": {},
    }[fault]
    playbook = ansible.start(f"http://{address}", "waiting.yml", env=env)
    eventually((machine.home / "waiting").exists)
    if fault == "disk full":
        [journal] = machine.spool.iterdir()
        resource.prlimit(playbook.pid, resource.RLIMIT_FSIZE, (journal.stat().st_size + 20, resource.RLIM_INFINITY))
    machine.write("go", "")
    output = playbook.communicate()[0]
    warning, *later_warnings = warnings(output)
    # What was recorded before the trouble still waits for the daemon.
    assert ["It is waiting in" in later for later in later_warnings] == ([] if fault == "unwritable" else [True])
    assert playbook.returncode == 0
    assert output.count('"msg": "after"') == 3
    assert "recording stopped" in warning
    assert ("spool_limit_mb" in warning) == (fault == "over its cap")
    if fault == "disk full":
        assert [(run["status"], run["counts"]["ok"]) for run in machine.json("import", journal)] == [("incomplete", 3)]


def test_ctrl_c_aborts_the_run(each_ansible, machine, daemon):
    playbook = each_ansible.start(daemon.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    eventually((machine.home / "waiting").exists)
    os.killpg(playbook.pid, signal.SIGINT)
    assert playbook.wait() == 99
    machine.write("go", "")
    run = daemon.get("/runs/last")
    assert run["status"] == "aborted"
    assert run["counts"]["ok"] == 3
    assert run["error"] == 'User interrupted execution\nThe task "Wait" was running on web-01.'


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["process", "group"])
def test_sigterm_aborts_the_run_and_still_ends_ansible(each_ansible, machine, daemon, send):
    playbook = each_ansible.start(daemon.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    eventually((machine.home / "waiting").exists)
    send(playbook.pid, signal.SIGTERM)
    assert playbook.wait() == -signal.SIGTERM
    machine.write("go", "")

    # On a loaded machine, the short wait after the signal may leave a part of the journal for later.
    machine.run("flush", env={"PLAYLOG_URL": daemon.url})
    run = daemon.get("/runs/last")
    assert (run["status"], run["counts"]["ok"]) == ("aborted", 3)
    assert run["error"] == 'Terminated by SIGTERM\nThe task "Wait" was running on web-01.'


def test_sigterm_without_a_daemon_says_where_the_run_waits(ansible, machine, address):
    playbook = ansible.start(f"http://{address}", "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "600"})
    eventually((machine.home / "waiting").exists)
    playbook.terminate()
    assert playbook.wait(timeout=120) == -signal.SIGTERM
    machine.write("go", "")
    assert f"It is waiting in {machine.spool}" in playbook.stdout.read()


def test_a_killed_controller_leaves_an_incomplete_run_with_all_that_it_journalled(ansible, machine, address):
    playbook = ansible.start(f"http://{address}", "waiting.yml")
    eventually((machine.home / "waiting").exists)
    playbook.kill()
    assert playbook.wait() == -signal.SIGKILL
    machine.write("go", "")
    daemon = machine.serve("--incomplete-after", 1, listen=address)
    [run] = eventually(lambda: daemon.list("/runs", status="incomplete"))
    assert run["counts"]["ok"] == 3
    assert run["ended_at"] is None
    assert list(machine.spool.iterdir()) == []


def test_heartbeats_keep_a_silent_task_running(ansible, machine):
    # The callback sends a heartbeat after 15 quiet seconds. The daemon's timeout here is shorter, so that the run first
    # becomes incomplete and the heartbeat is seen to revive it.
    clock = ClockJump(machine.home, seconds=15)
    daemon = machine.serve("--incomplete-after", 3)
    ansible.start(daemon.url, "waiting.yml", env=clock.env)
    [run] = eventually(lambda: [run for run in daemon.list("/runs", status="incomplete") if run["task_count"] == 2])

    clock.jump()
    assert eventually(lambda: daemon.list("/runs", status="running"))[0]["counts"] == run["counts"]


def test_a_daemon_with_a_full_disk_refuses_answers_queries_and_resumes(machine, daemon):
    daemon.add(playbook_events({}))
    size = (machine.home / ".local/share/playlog/playlog.db-wal").stat().st_size
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
    run = uuid.uuid4()
    incompressible = random.Random(1).randbytes(size).hex()
    events = playbook_events({"Dump": {"web1": {"status": "ok", "payload": incompressible}}})
    refused = daemon.send(run, events)
    assert refused.status == 503
    assert refused.headers["Retry-After"] == "2"
    assert len(daemon.list("/runs")) == 1
    assert daemon.request("GET", "/healthz", root="").status == 503
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    assert daemon.request("GET", "/healthz", root="").status == 200
    assert daemon.send(run, events).json == {"acked": len(events)}


def test_each_acknowledged_event_is_found_once_after_fifty_kills_under_eight_senders(machine, db, address):
    api = Api(f"http://{address}")
    done = threading.Event()
    start = playbook_events({"Count": {}}, finish=False)

    def result(seq):
        return {"type": "result", "task": 1, "host": f"web{seq % 7}", "status": "ok", "payload": {"msg": str(seq)}}

    def keep_sending(seed):
        """Sends one run in batches of random size, of which some repeat acknowledged events."""
        rng = random.Random(seed)
        run = uuid.uuid4()
        acked = 0
        while not done.is_set():
            first = max(1, acked + 1 - rng.choice([0, 0, 0, 3, 10]))
            events = [
                start[seq - 1] if seq <= len(start) else result(seq) for seq in range(first, first + rng.randint(1, 12))
            ]
            try:
                reply = api.send(run, events, first)
            except (OSError, http.client.HTTPException):
                done.wait(0.01)
                continue
            # A 409 or a lower number would mean that something acknowledged was lost.
            assert reply.status == 200, reply.body
            assert reply.json["acked"] >= max(acked, first + len(events) - 1), reply.body
            acked = reply.json["acked"]
        return run, acked

    def batches_taken(daemon):
        sample = re.search(r"^playlog_batches_total (\d+)", daemon.metrics(), re.M)
        return int(sample[1])

    rng = random.Random(0)
    with ThreadPoolExecutor(8) as pool:
        senders = [pool.submit(keep_sending, seed) for seed in range(8)]
        try:
            for _ in range(50):
                daemon = machine.serve("--db", db, listen=address)
                wanted = rng.randint(1, 20)
                eventually(lambda daemon=daemon, wanted=wanted: batches_taken(daemon) >= wanted)
                daemon.kill()
        finally:
            done.set()
    machine.serve("--db", db, listen=address)
    for run, acked in (sender.result() for sender in senders):
        stored = [int(result["message"]) for result in api.list(f"/runs/{run}/results")]
        assert stored == list(range(len(start) + 1, len(start) + 1 + len(stored)))
        assert stored[-1] >= acked
        assert sum(host["counts"]["ok"] for host in api.list(f"/runs/{run}/hosts")) == len(stored)
