"""What each release stored opens whole, and what it offered is still there. The samples never change."""

import gzip
import json
import sqlite3
import subprocess

import pytest

from support import eventually
from support.api import Api
from support.events import playbook_events
from support.releases import DELETED, HALF_SENT, RELEASES, import_log, offered
from support.webhooks import WebhookReceiver

# These keys of the OpenAPI document are for readers, so a release may change them.
PROSE = {"description", "summary", "info", "operationId", "tags"}
# It stands for a missing field, and differs from every value, null included.
ABSENT = object()

FIRST_RELEASE, *LATER_RELEASES = sorted(folder.name for folder in RELEASES.iterdir())
from_first_release = pytest.mark.parametrize("frozen", [FIRST_RELEASE], indirect=True)


@pytest.fixture(params=[FIRST_RELEASE, *LATER_RELEASES])
def frozen(request):
    """A function that reads one of a release's frozen files."""
    return lambda name: gzip.decompress((RELEASES / request.param / f"{name}.gz").read_bytes())


@pytest.fixture
def expected(frozen):
    return json.loads(frozen("expected.json"))


def lost_data(old, new, place=""):
    """Returns the paths at which `new` differs from `old`, other than by further fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = []
        for key in old:
            lost += lost_data(old[key], new.get(key, ABSENT), f"{place}/{key}")
        return lost
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost_data(dict(enumerate(old)), dict(enumerate(new)), place)
    return [] if old == new else [place]


def lost_offers(old, new, place=""):
    """Returns the paths that `old` offers and `new` does not. Lists may grow or be reordered, and prose may change."""
    if isinstance(old, dict) and isinstance(new, dict):
        # Under "properties" a key is a field's name, even if it is "description".
        keys = old.keys() if place.endswith("/properties") else old.keys() - PROSE
        lost = []
        for key in keys:
            lost += lost_offers(old[key], new.get(key), f"{place}/{key}")
        return lost
    if isinstance(old, list) and isinstance(new, list):
        return [f"{place}/{one}" for one in old if all(lost_offers(one, other) for other in new)]
    return [] if old == new else [place]


def test_the_comparisons_notice_a_loss():
    assert lost_data({"a": [{"b": None}], "c": [1]}, {"a": [{"d": 1}], "c": [1, 2]}) == ["/a/0/b", "/c"]
    old = {"properties": {"tags": {"enum": ["a", "b"], "description": "then"}}}
    assert lost_offers(old, {"properties": {"tags": {"enum": ["c", "a"]}}}) == ["/properties/tags/enum/b"]


def restore(request, machine, db, frozen):
    """Fills `db` as the release left it, and returns which kind of database it is."""
    if "://" not in db:
        machine.write(db, frozen("history.db"))
        return "sqlite"
    postgres = request.getfixturevalue("postgres")
    (postgres.folder / "dump.sql").write_bytes(frozen("postgres.sql"))
    postgres.call("psql", "-X", "--set=ON_ERROR_STOP=1", "--file=dump.sql", db)
    return "postgres"


def test_a_backup_before_an_upgrade_migrates_neither_the_database_nor_the_copy(machine, frozen):
    released = frozen("history.db")
    (machine.home / "old.db").write_bytes(released)
    machine.run("backup", "copy.db", "--db", "old.db")
    assert (machine.home / "old.db").read_bytes() == released
    version = "SELECT version FROM playlog_schema"
    old, copy = (sqlite3.connect(machine.home / name).execute(version).fetchall() for name in ("old.db", "copy.db"))
    assert copy == old


def test_a_released_database_opens_whole_and_goes_on(request, machine, db, frozen, expected):
    kind = restore(request, machine, db, frozen)
    api = Api(machine.serve("--db", db).url, expected[kind]["token"])
    runs = expected[kind]["runs"]
    assert lost_data(runs, {uuid: api.everything({"uuid": uuid}) for uuid in runs}) == []
    assert len(api.list(f"/runs/{expected['recorded']}/results", q="rotated access")) == 2
    assert [run["uuid"] in runs for run in import_log(api)] == [True]
    assert api.request("POST", f"/runs/{DELETED}/events", frozen("journal.jsonl")).status == 410
    assert api.request("POST", f"/runs/{HALF_SENT}/events", frozen("journal.jsonl")).status == 200
    assert lost_data(runs[expected["recorded"]]["results"], api.everything({"uuid": HALF_SENT})["results"]) == []


@pytest.mark.parametrize("frozen", LATER_RELEASES, indirect=True)
def test_a_released_database_keeps_a_teams_view_of_its_fleet(request, machine, db, frozen, expected):
    team = expected[restore(request, machine, db, frozen)]["team"]
    api = Api(machine.serve("--db", db).url, team["token"])
    assert lost_data(team["lists"], {path: api.list(path) for path in team["lists"]}) == []


@from_first_release
def test_a_released_database_gains_its_open_failures_and_announces_none(request, machine, db, frozen, expected):
    kind = restore(request, machine, db, frozen)
    with WebhookReceiver() as receiver:
        api = Api(machine.serve("--db", db, "--webhook", receiver.url).url, expected[kind]["token"])
        run = api.get(f"/runs/{expected['recorded']}")
        failed = api.list(f"/runs/{run['id']}/results", status="failed,unreachable")
        found = api.list("/failures", series_id=run["series_id"])
        assert failed
        assert {(row["host"], row["task"]) for row in found} == {(row["host"], row["task"]) for row in failed}

        # Deliveries keep their order, so any for the past would come before this one.
        new = api.add(playbook_events({"Start": {"web1": "failed"}}))
        assert receiver.next_accepted()["run"]["id"] == new["id"]


@from_first_release
def test_a_released_database_gains_the_changes_and_facts_that_its_runs_would_have_now(
    request, machine, db, frozen, expected
):
    kind = restore(request, machine, db, frozen)
    migrated = Api(machine.serve("--db", db, "--incomplete-after", 1).url, expected[kind]["token"])
    # A copy of a run in progress is incomplete.
    eventually(lambda: not migrated.list("/runs", status="running"))
    machine.run("copy", "--from", db, "--to", "rebuilt.db")
    rebuilt = machine.serve("--db", "rebuilt.db")

    def answer(api, path, **query):
        return [
            {name: value for name, value in item.items() if not name.endswith("run_id")}
            for item in api.list(path, **query)
        ]

    [path, *_] = [change["subject"] for change in migrated.list("/changes", kind="file") if change["subject"]]
    for route, query in [
        ("/changes", {}),
        ("/facts/ansible_system", {}),
        ("/rollout", {}),
        ("/results", {"q": f'"{path}"'}),
    ]:
        assert answer(migrated, route, **query) == answer(rebuilt, route, **query) != [], route
    assert "deleted_undated" in [caveat["reason"] for caveat in migrated.get("/changes")["caveats"]]


def multiply_run(sql, run_uuid, count):
    """Adds copies of a run and of its hosts, plays, tasks and results, as schema 1 has them.

    The copies lack their payloads, which a migration must get past.
    """
    [(key,)] = sql(f"SELECT run_key FROM runs WHERE uuid = '{run_uuid}'")
    numbers = f"WITH RECURSIVE copies (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM copies WHERE n < {999 + count})"
    for table in ("runs", "run_hosts", "plays", "tasks", "results"):
        sql(f"CREATE TABLE copied AS {numbers} SELECT n, t.* FROM copies, {table} t WHERE run_key = {key}")
        sql("UPDATE copied SET run_key = n" + (", id = n" if table == "runs" else ""))
        sql("ALTER TABLE copied DROP COLUMN n")
        sql(f"INSERT INTO {table} SELECT * FROM copied")
        sql("DROP TABLE copied")


@from_first_release
def test_a_migration_that_is_killed_finishes_on_the_next_start(request, machine, db, sql, frozen, expected):
    kind = restore(request, machine, db, frozen)
    copy_count = 400
    multiply_run(sql, expected["recorded"], copy_count)

    migration = machine.start([machine.binary, "migrate", "--db", db], stderr=subprocess.PIPE, text=True)
    # This is printed when the first of the migration's transactions over runs has been committed.
    assert "Migrating the database" in migration.stderr.readline()
    migration.kill()
    migration.wait()
    assert sql("SELECT count(*) FROM playlog_unfinished_steps WHERE position > 0") == [("1",)]

    api = Api(machine.serve("--db", db).url, expected[kind]["token"])
    failures = api.list("/failures", series_id=api.get(f"/runs/{expected['recorded']}")["series_id"])
    assert failures
    assert {failure["last_run_id"] for failure in failures} == {999 + copy_count}
    assert all(failure["run_count"] > copy_count for failure in failures)
    assert "is up to date" in machine.run("migrate", "--db", db).stderr


@from_first_release
def test_only_migrate_and_serve_lock_an_older_daemon_out(request, machine, db, sql, frozen):
    # The connection stands for the release's daemon, which PostgreSQL shows by its application's name.
    if restore(request, machine, db, frozen) == "sqlite":
        connection = sqlite3.connect(db)
        request.addfinalizer(connection.close)
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("SELECT count(*) FROM runs").fetchall()
    else:
        psql = request.getfixturevalue("postgres").bin / "psql"
        machine.start([psql, "-X", db], env={"PGAPPNAME": "playlog"}, stdin=subprocess.PIPE)
        count_others = (
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'playlog'"
        )
        eventually(lambda: sql(count_others) == [("1",)])

    assert "playlog migrate" in machine.run("runs", "--db", db, status=1).stderr
    assert sql("SELECT version FROM playlog_schema") == [("1",)]
    assert "from schema 1 to" in machine.run("migrate", "--db", db).stderr
    assert machine.json("runs", "--db", db)


@pytest.mark.parametrize("name", ["journal.jsonl", "export.jsonl"])
def test_released_events_give_the_same_run(machine, daemon, frozen, expected, name):
    (run,) = machine.json("import", machine.write(name, frozen(name)))
    assert lost_data(expected["sqlite"]["runs"][run["uuid"]], daemon.everything(run)) == []


def test_no_route_parameter_or_field_is_taken_away(daemon, frozen):
    released = json.loads(frozen("openapi.json"))
    # The document of 0.1.0 capitalises these words, but its daemon sent and took them only in lower case.
    for schema in released["components"]["schemas"].values():
        if "enum" in schema:
            schema["enum"] = [word.lower() for word in schema["enum"]]
    assert lost_offers(released, daemon.get("/openapi.json")) == []


def test_no_command_flag_or_callback_option_is_taken_away(machine, expected):
    now = offered(machine)
    assert "--db" in expected["commands"]["token create"]
    assert "PLAYLOG_URL" in expected["callback_options"]
    assert lost_offers({name: expected[name] for name in now}, now) == []
