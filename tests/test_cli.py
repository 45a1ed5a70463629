"""The commands that ask and export."""

import subprocess

import pytest

from support import BINARY, SAMPLES
from support.api import playbook_events


def test_a_database_and_a_daemon_answer_alike(machine, api, db):
    machine.run("import", "--db", db, SAMPLES / "2.22-default-site.log")
    for command in (
        ["runs"],
        ["show", "last"],
        ["show", 1, 8],
        ["results", "--status", "failed"],
        ["results", 1],
        ["hosts"],
    ):
        for form in ([], ["--json"]):
            local = machine.run(*command, *form, "--db", db).stdout
            assert local and local == machine.run(*command, *form, "--url", api.url).stdout
    assert machine.json("results", "--all", "--db", db) == api.list("/results")
    shown = machine.run("show", "last", "--db", db).stdout
    assert "failed on 2001:db8::10: Final check (/srv/deploy/site.yml:106)\n    disk full on 2001:db8::10" in shown


def test_an_export_imports_into_an_equal_run(machine, api, ansible):
    recorded = ansible.record(api, "details.yml", "--diff")
    [imported] = machine.json("import", "--url", api.url, SAMPLES / "2.9-yamlcb-site.log")
    other = machine.serve()
    for run in (recorded, imported):
        export = machine.run("export", run["id"], "--format", "events", "--url", api.url).stdout.encode()
        for url, outcome in ((other.url, "created"), (other.url, "unchanged"), (api.url, "unchanged")):
            assert [run["outcome"] for run in machine.json("import", "-", "--url", url, stdin=export)] == [outcome]
        assert other.everything(run) == api.everything(run)


def test_a_flag_beats_a_variable_and_an_empty_answer_says_where_it_looked(machine, daemon):
    daemon.add(playbook_events({}))
    empty = machine.run("runs", "--db", "typo.db", env={"PLAYLOG_URL": daemon.url})
    assert (empty.stdout, empty.stderr) == ("", f"No runs in {machine.home}/typo.db (which does not exist yet).\n")
    assert not (machine.home / "typo.db").exists()
    assert len(machine.json("runs", "--url", daemon.url, env={"PLAYLOG_DB": "typo.db"})) == 1
    assert daemon.url in machine.run("runs", "--status", "aborted", env={"PLAYLOG_URL": daemon.url}).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["runs", "--status", "broken"], 2, "not one of running, succeeded"),
        (["runs", "--since", "last tuesday"], 2, "is not a time"),
        (["runs", "--db", "a.db", "--url", "http://127.0.0.1:1"], 2, "cannot be used with"),
        (["runs", "--db", "http://127.0.0.1:1"], 2, "goes in --url"),
        (["results", "last", "--label", "prod"], 2, "does not go with a RUN"),
        (["results", "last"], 1, "no runs yet"),
        (["import", "-", "--timezone", "Mars/Olympus"], 2, "is not a time zone"),
        (["show", "7"], 1, "there is no run 7 in "),
        (["runs", "--url", "http://127.0.0.1:1"], 1, "cannot reach http://127.0.0.1:1"),
    ],
)
def test_a_mistake_is_explained_and_sets_the_exit_status(machine, arguments, status, said):
    assert said in machine.run(*arguments, status=status).stderr


def test_a_date_means_the_users_own_day(machine, daemon):
    daemon.add(playbook_events({}, at="2024-05-01T23:00:00Z"))
    found = [len(machine.json("runs", "--since", "2024-05-02", env={"TZ": zone})) for zone in ("UTC", "JST-9")]
    assert found == [0, 1]


def test_a_runs_text_cannot_drive_the_terminal(machine, daemon):
    sly = "\x1b]0;owned\x07\x9b2J"
    daemon.add(playbook_events({sly: {sly: {"status": "failed", "payload": {"msg": sly}}}}, name=sly))
    for command in (["runs"], ["show", 1], ["show", 1, 1], ["results"], ["hosts"], ["results", "--json"]):
        output = machine.run(*command).stdout
        assert "owned" in output and not set(output) & set("\x1b\x07\x9b"), command


def test_a_closed_pipe_is_no_failure(machine, daemon):
    daemon.add(playbook_events({"Ping": {f"node{number}": "ok" for number in range(2000)}}))
    process = machine.start([BINARY, "results", "--all", "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.wait(), process.stderr.read()) == (0, b"")
