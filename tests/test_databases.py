"""Several daemons on one database, outages, and copying between databases."""

import shlex
import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor

from support import BINARY, SAMPLES, eventually
from support.balancer import balancer
from support.controller import recorded_uuids
from support.events import playbook_events


def in_parallel(work, items):
    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))


def test_processes_that_start_together_migrate_once_and_import_one_run(machine, db, sql):
    log = SAMPLES / "2.19-logpath-abort-site.log"
    reports = in_parallel(lambda _: machine.json("import", "--db", db, log), range(6))
    assert sorted(run["outcome"] for report in reports for run in report) == ["created"] * 2 + ["unchanged"] * 10
    assert sql("SELECT version FROM playlog_schema") == [("2",)]
    assert sql("SELECT count(*) FROM runs") == [("2",)]


def test_a_run_comes_out_the_same_through_any_daemons_at_once(machine, db):
    daemons = [machine.serve("--db", db) for _ in range(2)]
    events = playbook_events({f"Step {step}": {f"web{host}": "changed" for host in range(5)} for step in range(12)})
    runs = [str(uuid.uuid4()) for _ in range(3)]

    def send_all(route):
        daemon, run, size = route
        for start in range(0, len(events), size):
            assert daemon.send(run, events[start : start + size], first=start + 1).status == 200

    in_parallel(send_all, [(daemon, run, size) for daemon in daemons for run in runs for size in (3, 7)])
    expected = daemons[0].everything(daemons[0].add(events))
    for run in runs:
        expected["run"][0]["uuid"] = run
        assert daemons[1].everything({"uuid": run}) == expected

    log = (SAMPLES / "2.22-default-site.log").read_bytes()
    replies = in_parallel(lambda daemon: daemon.request("POST", "/imports", log).json["items"][0], daemons * 3)
    assert len({run["id"] for run in replies}) == 1
    assert len(daemons[0].list("/runs", source="log")) == 1


def test_playbooks_lose_nothing_while_a_daemon_is_killed_and_postgres_crashes(machine, own_postgres, ansible):
    db = own_postgres.new_database()
    survivor = machine.serve("--db", db)
    victim = machine.serve("--db", db)
    with balancer([survivor, victim]) as front:
        playbooks = [
            ansible.start(front.url, "waiting.yml", "site.yml", env={"PLAYLOG_FINAL_WAIT": "120"}) for _ in range(2)
        ]
        eventually(lambda: len(survivor.list("/results")) == 6)
        victim.kill()
        machine.write("go", "")
        eventually(lambda: len(survivor.list("/results")) > 20)
        own_postgres.stop()
        for path, root in (("/healthz", ""), ("/runs", "/api/v1")):
            outage_reply = survivor.request("GET", path, root=root)
            assert outage_reply.status == 503
            assert outage_reply.headers["Retry-After"] == "2"
            assert "database" in outage_reply.json["detail"]
        own_postgres.start()
        outputs = [playbook.communicate()[0] for playbook in playbooks]
    assert survivor.request("GET", "/healthz", root="").status == 200
    for output in outputs:
        runs = [survivor.get(f"/runs/{run}") for run in recorded_uuids(output)]
        stored = [(run["recap_check"], len(survivor.list(f"/runs/{run['id']}/results"))) for run in runs]
        assert stored == [("matches", 7), ("matches", 84)]
    assert len(survivor.list("/runs")) == 4
    assert list(machine.spool.iterdir()) == []


def test_a_daemon_waits_for_its_database_and_never_shows_the_password(machine, own_postgres):
    db = own_postgres.new_database()
    refused = machine.run("serve", "--listen", "127.0.0.1:0", "--db", db.replace("%401", "%402"), status=1)
    assert "password authentication failed" in refused.stderr
    own_postgres.stop()
    daemon = machine.serve("--db", db, env={"PLAYLOG_LOG": "playlog=trace"})
    outage_reply = daemon.send(uuid.uuid4(), playbook_events({}))
    failed = machine.run("runs", status=1, env={"PLAYLOG_DB": db})
    own_postgres.start()
    eventually(lambda: daemon.request("GET", "/healthz", root="").status == 200)
    assert outage_reply.status == 503
    assert daemon.add(playbook_events({}))["id"] == 1
    shown = (
        refused.stderr
        + failed.stderr
        + outage_reply.body.decode()
        + daemon.log.read_text()
        + machine.run("runs", "--help", env={"PLAYLOG_DB": db}).stdout
    )
    assert f"postgres://ops@127.0.0.1:{own_postgres.port}/" in shown
    assert "word%40" not in shown
    assert "word@" not in shown


def test_a_newer_database_is_refused_untouched(machine, db, sql):
    daemon = machine.serve("--db", db)
    daemon.add(playbook_events({}))
    sql("UPDATE playlog_schema SET version = 99")
    assert "newer playlog" in daemon.send(uuid.uuid4(), playbook_events({})).json["detail"]
    for command in (["serve", "--listen", "127.0.0.1:0"], ["runs"], ["import", SAMPLES / "2.9-default-free.log"]):
        assert "written by a newer playlog" in machine.run(*command, "--db", db, status=1).stderr
    assert sql("SELECT version FROM playlog_schema") == [("99",)]
    assert sql("SELECT count(*) FROM runs") == [("1",)]


def test_a_history_is_copied_there_and_back_whole(machine, postgres, ansible):
    databases = [machine.home / "first.db", postgres.new_database(), machine.home / "last.db"]
    first, middle, last = (machine.serve("--db", database) for database in databases)
    logs = [SAMPLES / "2.9-logpath-quick-rolling.log", SAMPLES / "2.21-resultyaml-v-site.log"]
    ansible.record(first, "details.yml", "--diff")
    machine.run("import", "--url", first.url, *logs)
    machine.run("delete", 2, "--url", first.url)
    assert "3 runs created" in machine.run("copy", "--from", databases[0], "--to", databases[1]).stderr
    machine.run("copy", "--from", databases[1], "--to", databases[2])
    for run in first.list("/runs"):
        assert first.everything(run) == middle.everything(run) == last.everything(run)
    assert [run["outcome"] for run in machine.json("import", "--url", last.url, *logs)] == ["unchanged"] * 2


def test_an_interrupted_copy_goes_on_and_a_merge_doubles_nothing(machine, db):
    source = machine.serve("--db", "source.db")
    target = machine.serve("--db", db)
    events = playbook_events({"Ping": {f"node{number}": "ok" for number in range(200)}})
    for _ in range(40):
        source.add(events)
    growing = source.add(events[:50])
    for daemon in (source, target):
        machine.run("import", "--url", daemon.url, SAMPLES / "2.9-logpath-quick-rolling.log")
    command = ["copy", "--from", "source.db", "--to", db]
    process = machine.start([BINARY, *command])
    eventually(lambda: len(target.list("/runs")) > 4)
    process.kill()
    machine.run(*command)
    source.send(growing["uuid"], events)
    assert "0 runs created, 1 updated, 42 unchanged" in machine.run(*command).stderr
    assert sorted(sum(run["counts"].values()) for run in target.list("/runs")) == [9, 11] + [200] * 41


def test_pruning_is_left_to_the_process_that_holds_the_lock(machine, postgres):
    db = postgres.new_database()
    machine.run("import", "--db", db, SAMPLES / "2.9-default-free.log", "--started-at", "2020-01-01")
    program = shutil.copy(BINARY, postgres.folder)
    prune = [str(program), "prune", "--db", db, "--max-age", "1d"]
    # psql stands in for another daemon: it holds the maintenance lock while it runs the command.
    output = postgres.sql(db, "SELECT pg_advisory_lock(1886154496, 0)", f"\\! {shlex.join(prune)} 2>&1")
    assert output[-1][0].startswith("Deleted 0 runs")
    assert len(machine.json("runs", "--db", db)) == 1
    assert len(machine.json(*prune[1:])) == 1
