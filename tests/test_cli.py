"""The commands that query and export."""

import contextlib
import os
import pty
import subprocess
import termios

import pytest

from support import BINARY, SAMPLES
from support.events import playbook_events


def test_a_database_and_a_daemon_answer_alike(machine, api, db):
    machine.run("import", "--db", db, "--started-at", "2020-05-01", SAMPLES / "2.22-default-site.log")
    for command in (
        ["runs"],
        ["show", "last"],
        ["show", 1, 8],
        ["results", "--status", "failed"],
        ["results", 1],
        ["hosts"],
        ["host", "web-01"],
        ["search", "disk full"],
        ["diff", 1, 1],
    ):
        for form in ([], ["--json"]):
            local = machine.run(*command, *form, "--db", db).stdout
            assert local
            assert local == machine.run(*command, *form, "--url", api.url).stdout
    assert machine.json("results", "--all", "--db", db) == api.list("/results")
    shown = machine.run("show", "last", "--db", db).stdout
    assert "failed on 1 host: Final check (/srv/deploy/site.yml:106)\n    disk full on 2001:db8::10" in shown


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
    assert empty.stdout == ""
    assert empty.stderr.startswith(f"No runs in {machine.home}/typo.db (which does not exist yet).\nRecord some with")
    assert not (machine.home / "typo.db").exists()
    assert len(machine.json("runs", "--url", daemon.url, env={"PLAYLOG_DB": "typo.db"})) == 1
    assert daemon.url in machine.run("runs", "--status", "aborted", env={"PLAYLOG_URL": daemon.url}).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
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
def test_a_mistake_is_explained_and_sets_the_exit_status(machine, arguments, status, message):
    assert message in machine.run(*arguments, status=status).stderr


def test_a_date_means_the_users_own_day(machine, daemon):
    daemon.add(playbook_events({}, at="2024-05-01T23:00:00Z"))
    found = [len(machine.json("runs", "--since", "2024-05-02", env={"TZ": zone})) for zone in ("UTC", "JST-9")]
    assert found == [0, 1]


def test_a_runs_text_cannot_drive_the_terminal(machine, daemon):
    # These would set a terminal's title and clear its screen.
    escapes = "\x1b]0;owned\x07\x9b2J"
    daemon.add(playbook_events({escapes: {escapes: {"status": "failed", "payload": {"msg": escapes}}}}, name=escapes))
    daemon.add(playbook_events({}, name=escapes))
    commands = [
        "runs",
        "show 1",
        "show 1 1",
        "results",
        "hosts",
        "results --json",
        "search owned",
        "diff 2 1",
        "tail 1",
    ]
    for command in [*map(str.split, commands), ["host", escapes], ["export", 1, "--format", "csv"]]:
        output = machine.run(*command).stdout
        assert "owned" in output, command
        assert not set(output) & set("\x1b\x07\x9b"), command


def test_a_closed_pipe_is_no_failure(machine, daemon):
    daemon.add(playbook_events({"Ping": {f"node{number}": "ok" for number in range(2000)}}))
    process = machine.start([BINARY, "results", "--all", "--json"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert process.wait() == 0
    assert process.stderr.read() == b""


def on_a_terminal(machine, *arguments, columns=80, env=None):
    """Runs playlog with a pseudo-terminal as its standard output, and returns what it printed."""
    screen, program = pty.openpty()
    termios.tcsetwinsize(program, (24, columns))
    process = machine.start([BINARY, *arguments], {"TERM": "xterm"} | (env or {}), stdout=program)
    os.close(program)
    output = b""
    # Once the program has closed the terminal, reading it raises an error rather than reaching an end.
    with contextlib.suppress(OSError), open(screen, "rb", buffering=0) as reader:
        while chunk := reader.read(4096):
            output += chunk
    assert process.wait() == 0
    return output.decode()


def test_colour_is_for_terminals_and_tables_fit_them(machine, daemon):
    daemon.add(playbook_events({"Install " * 20: {"web-01": {"status": "failed", "message": "no space " * 30}}}))
    for command in (["runs"], ["results"], ["show", "1"], ["search", "space"]):
        assert "\x1b[" in on_a_terminal(machine, *command)
        assert "\x1b[" not in on_a_terminal(machine, *command, env={"NO_COLOR": "1"})
        assert "\x1b[" not in machine.run(*command).stdout
    for columns in (80, 120):
        table = on_a_terminal(machine, "results", columns=columns, env={"NO_COLOR": "1"})
        assert columns - 10 < max(map(len, table.splitlines())) <= columns


def test_completions_know_the_commands_and_help_has_examples(machine):
    script = machine.write("playlog.bash", machine.run("completions", "bash").stdout)
    complete = f"source {script}; COMP_WORDS=(playlog ins); COMP_CWORD=1; _playlog playlog ins playlog; echo $COMPREPLY"
    assert subprocess.run(["bash", "-c", complete], capture_output=True, text=True).stdout == "insights\n"
    for command in ("runs", "show", "results", "hosts", "host", "search", "diff", "insights", "tail", "export"):
        assert f"\n  playlog {command} " in machine.run(command, "--help").stdout
