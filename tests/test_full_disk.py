"""Recovering from a full disk with playlog's own commands, and deletions that meet a fault."""

import base64
import contextlib
import random
import shutil
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from support import SAMPLES, eventually
from support.disk import SmallDisk
from support.events import playbook_events

MIB = 1024 * 1024


@pytest.fixture
def disk(machine):
    return SmallDisk(machine, 6 * MIB)


def bulky_events(size):
    """A run that takes about this many bytes however it is compressed."""
    content = base64.b64encode(random.Random(uuid.uuid4().int).randbytes(size)).decode()
    events = playbook_events({"Ping": {"web1": "ok"}})
    events.insert(1, {"type": "file", "path": "/srv/noise", "content": content})
    return events


def health(daemon):
    return daemon.request("GET", "/healthz", root="").status


def add_until_refused(daemon, size):
    while (reply := daemon.send(uuid.uuid4(), bulky_events(size))).status == 200:
        pass
    assert reply.status == 503
    assert "playlog delete" in reply.json["detail"]


@pytest.mark.parametrize("way", ["daemon", "file beside the daemon", "file alone"])
def test_delete_and_prune_make_room_on_a_disk_that_another_program_filled(machine, disk, way):
    db = disk.folder / "history.db"
    daemon = machine.serve("--db", db)
    for _ in range(4):
        daemon.add(bulky_events(MIB // 4))
    if way == "file alone":
        daemon.process.terminate()
        daemon.process.wait()
    target = ["--url", daemon.url] if way == "daemon" else ["--db", db]

    disk.fill()
    if way != "file alone":
        assert health(daemon) == 503
        add_until_refused(daemon, MIB // 4)
        disk.fill()
    assert len(machine.json("runs", *target)) == 4
    machine.run("delete", 1, *target)
    assert disk.used_bytes() < disk.size - MIB // 8

    disk.fill()
    if way == "daemon":
        # Retention is the daemon's way to prune, and a daemon must be able to start on a full disk.
        daemon.kill()
        daemon = machine.serve("--db", db, "--max-age", "1d")
    else:
        assert len(machine.json("prune", "--db", db, "--max-age", "1d")) == 3
    if way == "file alone":
        daemon = machine.serve("--db", db)
    eventually(lambda: daemon.list("/runs") == [] and health(daemon) == 200)
    daemon.add(bulky_events(MIB // 8))


def test_a_history_that_filled_its_disk_is_deleted_while_senders_keep_trying(machine, disk):
    db = disk.folder / "history.db"
    daemon = machine.serve("--db", db)
    add_until_refused(daemon, MIB // 4)
    add_until_refused(daemon, MIB // 16)
    assert health(daemon) == 503
    old_runs = daemon.list("/runs")
    done = Event()

    def keep_sending():
        events = bulky_events(MIB // 16)
        run = uuid.uuid4()
        while not done.is_set():
            assert daemon.send(run, events).status in (200, 503)

    with ThreadPoolExecutor() as pool:
        sender = pool.submit(keep_sending)
        try:
            for run in old_runs:
                target = ["--url", daemon.url] if run["id"] % 2 else ["--db", db]
                machine.run("delete", run["id"], *target)
        finally:
            done.set()
        sender.result()
    assert health(daemon) == 200
    daemon.add(bulky_events(MIB // 4))


def test_without_its_reserve_a_deletion_is_refused_and_deletes_nothing(machine, disk):
    daemon = machine.serve("--db", disk.folder / "history.db")
    run = daemon.add(playbook_events({}))
    daemon.process.terminate()
    daemon.process.wait()
    daemon = machine.serve("--db", disk.folder / "history.db")
    (disk.outside / "history.db-reserve").unlink()
    disk.fill()
    assert daemon.request("DELETE", f"/runs/{run['id']}").status == 503
    assert len(daemon.list("/runs")) == 1


def test_a_deletion_is_no_503_once_it_may_have_been_committed(machine, postgres):
    db = postgres.new_database()
    daemon = machine.serve("--db", db)
    for _ in range(2):
        daemon.add(playbook_events({"Ping": {"web1": "ok"}}))
    end_session = "BEGIN PERFORM pg_terminate_backend(pg_backend_pid()); PERFORM pg_sleep(60); END"
    postgres.sql(db, f"CREATE FUNCTION crash() RETURNS trigger LANGUAGE plpgsql AS '{end_session}'")

    postgres.sql(db, "CREATE TRIGGER in_purge BEFORE DELETE ON results EXECUTE FUNCTION crash()")
    assert daemon.request("DELETE", "/runs/1").status == 204
    assert [run["id"] for run in daemon.list("/runs")] == [2]

    at_commit = "AFTER UPDATE ON identities INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION crash()"
    postgres.sql(db, f"CREATE CONSTRAINT TRIGGER in_commit {at_commit}")
    reply = daemon.request("DELETE", "/runs/2")
    assert reply.status == 500
    assert "may or may not" in reply.json["detail"]

    postgres.sql(db, "DROP FUNCTION crash CASCADE")
    machine.run("prune", "--db", db, "--max-age", "100y")
    eventually(lambda: postgres.sql(db, "SELECT count(*) FROM results") == [("1",)])


def test_a_run_that_is_larger_than_the_reserve_is_deleted_in_smaller_steps(machine):
    disk = SmallDisk(machine, 100 * MIB)
    db = disk.folder / "history.db"
    machine.run("import", "--db", db, SAMPLES / "2.9-default-free.log")
    # Rows are added directly, since recording this many would take long. They are built off the disk and moved there.
    copy = shutil.copy(disk.outside / "history.db", machine.home / "large.db")
    with contextlib.closing(sqlite3.connect(copy, isolation_level=None)) as connection:
        connection.execute("""WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers LIMIT 50000)
            INSERT INTO messages SELECT 1, n, hex(zeroblob(450)) FROM numbers""")
    shutil.move(copy, disk.outside / "history.db")
    machine.run("import", "--db", db, SAMPLES / "2.22-default-site.log")

    disk.fill()
    machine.run("delete", 1, "--db", db)
    assert (disk.outside / "history.db").stat().st_size < MIB
    assert [run["id"] for run in machine.json("runs", "--db", db)] == [2]


def test_people_can_sign_in_and_a_token_can_be_revoked_on_a_full_disk(machine, disk):
    db = disk.folder / "history.db"
    daemon = machine.serve("--db", db)
    daemon.add(bulky_events(MIB // 4))
    disk.fill()
    token = machine.run("token", "create", "rescue", "--scope", "admin", "--db", db).stdout.strip()
    disk.fill()
    eventually(lambda: daemon.request("GET", "/runs").status == 401)
    assert daemon.request("POST", "/sign-in", f"token={token}", root="").status == 303
    disk.fill()
    machine.run("token", "revoke", "rescue", "--db", db)
