"""`playlog migrate`, and the rules for upgrading a database.

test_upgrades.py migrates what each release stored. The rules themselves are tested in Rust, on a made-up schema.
"""

import os
import re
import subprocess

from support import ROOT, SAMPLES

LOG = SAMPLES / "2.19-default-nested.log"


def test_migrate_creates_the_tables_and_then_has_nothing_to_do(machine, db, sql):
    assert "Created the tables" in machine.run("migrate", "--db", db).stderr
    (version,) = sql("SELECT version FROM playlog_schema")[0]
    machine.run("import", "--db", db, LOG)

    message = machine.run("migrate", "--db", db).stderr
    assert f"is up to date, at schema {version}." in message
    assert "pass%2Fword" not in message
    assert len(machine.json("runs", "--db", db)) == 1


def test_migrate_does_not_disturb_a_daemon_of_its_own_release(machine, db, api):
    assert "is up to date" in machine.run("migrate", "--db", db).stderr
    machine.run("import", "--url", api.url, LOG)
    assert len(api.list("/runs")) == 1


def test_migrate_leaves_a_newer_database_untouched(machine, db, sql):
    machine.run("migrate", "--db", db)
    sql("UPDATE playlog_schema SET version = 99")
    assert "written by a newer playlog" in machine.run("migrate", "--db", db, status=1).stderr
    assert sql("SELECT version FROM playlog_schema") == [("99",)]


def test_the_rules_for_upgrading_hold_on_postgresql_too(postgres):
    database = postgres.new_database()
    done = subprocess.run(
        ["cargo", "test", "--locked", "--lib", "db::migrate::tests"],
        cwd=ROOT,
        env=os.environ | {"PLAYLOG_TEST_POSTGRES": database},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    # Each Rust test makes a database of its own, which shows that it ran on this server.
    passed = int(re.search(r"(\d+) passed", done.stdout)[1])
    assert passed > 0
    assert postgres.sql(database, "SELECT count(*) FROM pg_database WHERE datname LIKE 'migration%'") == [
        (str(passed),)
    ]
