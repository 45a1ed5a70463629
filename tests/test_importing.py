"""`playlog import` of text logs: what is found, what the user is told, and importing again."""

import gzip
import json
import os
import re
import subprocess
from collections import Counter

import pytest

from support import BINARY, ROOT, SAMPLES, eventually

DATED = (SAMPLES / "2.9-logpath-quick-rolling.log").read_text()
UNDATED = (SAMPLES / "2.22-default-site.log").read_text()


def outcomes(machine, db, *arguments, **options):
    """Imports into `db`, and returns the id, the import's outcome and the status of each run."""
    runs = machine.json("import", "--db", db, *arguments, **options)
    return [(run["id"], run["outcome"], run["status"]) for run in runs]


@pytest.mark.parametrize("log", sorted(SAMPLES.glob("*.log")), ids=lambda log: log.stem)
def test_a_log_gives_the_results_that_its_run_had(machine, log):
    # A row has a run's number, a host, a status and a task's name. The name is empty if the log does not show it.
    expected = [line.split("\t") for line in log.with_suffix(".tsv").read_text().splitlines()]
    runs = machine.json("import", log)
    stored = [result for run in runs for result in machine.json("results", run["id"], "--all")]

    stored_statuses = Counter((result["host"], result["status"]) for result in stored)
    assert stored_statuses == Counter((host, status) for _, host, status, _ in expected)

    stored_with_names = Counter((result["host"], result["status"], result["task"]) for result in stored)
    expected_with_names = Counter((host, status, task) for _, host, status, task in expected if task)
    assert not expected_with_names - stored_with_names

    # A log with no results still holds one run.
    assert len(runs) == len({number for number, *_ in expected} or {1})
    hides_results = "nook" in log.name or "noskipped" in log.name
    assert {run["recap_check"] for run in runs} <= ({"partial"} if hides_results else {"matches", "absent"})


def test_a_dated_run_is_the_same_run_when_copied_or_compressed(machine, db):
    log = machine.write("ansible.log", DATED)
    assert outcomes(machine, db, log) == [(1, "created", "failed"), (2, "created", "failed")]
    copies = [
        machine.write("ansible.log.1.gz", gzip.compress(DATED.encode())),
        machine.write("windows.txt", DATED.replace("\n", "\r\n").encode("utf-16")),
    ]
    again = outcomes(machine, db, *copies, env={"TZ": "Asia/Tokyo"})
    assert again == [(1, "unchanged", "failed"), (2, "unchanged", "failed")] * 2


@pytest.mark.parametrize("text", [DATED, UNDATED], ids=["dated", "undated"])
def test_a_grown_file_completes_its_last_run_and_adds_new_ones(machine, db, api, text):
    middle_of_a_line = text.index("skipping: [192.0.2.10]") + len("skipping: [192")
    log = machine.write("ansible.log", text[:middle_of_a_line])
    os.utime(log, (1_700_000_000, 1_700_000_000))
    [first] = machine.json("import", "--db", db, log, "--label", "cron")
    assert first["status"] == "incomplete"
    assert first["recap_check"] == "absent"
    api.request("PATCH", "/runs/1", json.dumps({"name": "renamed"}))
    log.write_text(text if text is DATED else text * 2)
    assert outcomes(machine, db, log) == [(1, "updated", "failed"), (2, "created", "failed")]
    run = api.get("/runs/1")
    assert run["uuid"] == first["uuid"]
    assert run["started_at"] == first["started_at"]
    assert run["name"] == "renamed"
    assert run["labels"] == ["cron"]
    assert run["recap_check"] == "matches"
    assert len(api.list("/runs/1/results")) == sum(run["counts"].values())
    log.write_text(text[: len(text) // 3])
    assert outcomes(machine, db, log) == [(1, "unchanged", "failed")]


def test_undated_text_is_recognised_by_its_path_or_else_by_its_content(machine, db):
    monday = machine.write("monday.log", UNDATED)
    tuesday = machine.write("tuesday.log", UNDATED)
    assert outcomes(machine, db, monday, monday) == [(1, "created", "failed"), (1, "unchanged", "failed")]
    assert "run 2 has the same text as run 1" in machine.run("import", "--db", db, tuesday).stderr
    piped = outcomes(machine, db, "-", stdin=UNDATED.encode() * 3)
    assert [outcome for _, outcome, _ in piped] == ["unchanged", "unchanged", "created"]
    monday.write_text(UNDATED.replace("disk full", "disk gone"))
    assert outcomes(machine, db, monday) == [(4, "created", "failed")]


def test_a_deleted_run_is_passed_over_unless_forced(machine, db):
    log = machine.write("ansible.log", DATED)
    machine.run("import", "--db", db, log)
    machine.run("delete", 1, "--db", db)
    assert "1 deleted run passed over" in machine.run("import", "--db", db, log).stderr
    assert outcomes(machine, db, log, "--force") == [(1, "created", "failed"), (2, "unchanged", "failed")]


def test_a_log_stands_in_for_a_recorded_run_until_its_journal_arrives(machine, api, ansible):
    output = ansible.run("http://127.0.0.1:1", "quick.yml", status=2)
    [journal] = machine.spool.iterdir()
    [stand_in] = api.request("POST", "/imports", output, label="from-log").json["items"]
    assert stand_in["uuid"] == journal.stem
    assert stand_in["source"] == "log"
    assert api.request("POST", f"/runs/{journal.stem}/events", journal.read_bytes()).status == 200
    [run] = api.list("/runs")
    assert run["id"] == stand_in["id"]
    assert run["source"] == "callback"
    assert run["labels"] == ["from-log"]
    assert run["counts"] == stand_in["counts"]
    assert api.request("POST", "/imports", output).json["items"][0]["outcome"] == "unchanged"


def test_a_killed_import_shows_nothing_and_is_finished_by_the_next(machine, db, sql):
    task = "".join(f'ok: [node{host}] => {{"msg": "{"x" * 2000}"}}\n' for host in range(100))
    tasks = "".join(f"TASK [Step {number}] ***\n{task}" for number in range(150))
    log = machine.write("large.log", "PLAY [all] ***\n" + tasks)
    machine.run("import", "--db", db, machine.write("ansible.log", DATED))
    process = machine.start([BINARY, "import", "--db", db, log], stdout=subprocess.DEVNULL)
    # A run has no id until its import is complete.
    eventually(lambda: sql("SELECT 1 FROM runs WHERE id IS NULL"))
    process.kill()
    process.wait()
    assert len(machine.json("runs", "--db", db)) == 2
    assert machine.json("hosts", "--db", db, "--host", "node*") == []
    # An unfinished import is only cleared away once it is old.
    sql("UPDATE runs SET heard_at = 1 WHERE id IS NULL")
    [run] = machine.json("import", "--db", db, log)
    assert run["outcome"] == "created"
    assert run["counts"]["ok"] == 15_000
    assert sql("SELECT count(*) FROM results") == [("15020",)]


def test_times_come_from_the_log_or_else_name_their_source(machine):
    def start(*arguments, **options):
        run = machine.json("import", "--dry-run", *arguments, **options)[0]
        return run["started_at"], run["time_source"]

    dated = machine.write("dated.log", DATED)
    undated = machine.write("undated.log", UNDATED)
    os.utime(undated, (1_700_000_000, 1_700_000_000))
    written = DATED[:23].replace(" ", "T").replace(",", ".")
    assert start(dated) == (written + "Z", "run")
    five_hours_later = written.replace("T17", "T22") + "Z"
    assert start(dated, "--timezone", "-05:00")[0] == five_hours_later
    assert start(dated, env={"TZ": "EST5"})[0] == five_hours_later
    assert start(undated) == ("2023-11-14T22:13:20Z", "file")
    given = start(undated, "--started-at", "2024-05-01 09:00", "--timezone", "+02:00")
    assert given == ("2024-05-01T07:00:00Z", "user")
    assert start("-", stdin=UNDATED.encode())[1] == "import"
    assert not (machine.home / ".local").exists()
    machine.run("import", undated, "--name", "site", "--label", "old")
    assert {result["started_at"] for result in machine.json("results", "--series", "site", "--label", "old")} == {None}


def test_a_bad_file_is_named_and_the_rest_go_on(machine):
    machine.write("logs/2024/ansible.log", DATED)
    machine.write("logs/notes.txt", "TASK [write the report]\nERROR! the printer is on fire\n")
    machine.write("logs/playbook.yml", (ROOT / "tests/playbooks/nested.yml").read_text())
    folder = machine.run("import", "logs")
    assert len(folder.stdout.splitlines()) == 2
    assert "2 files with no Ansible output passed over" in folder.stderr
    assert re.match(r"created +run 1 .* failed +recap matches +9 results +logs/2024/ansible.log", folder.stdout)

    machine.write("torn.gz", gzip.compress(UNDATED.encode())[:-500])
    good = machine.write("good.log", UNDATED)
    done = machine.run("import", "missing.log", "logs/notes.txt", "torn.gz", good, status=1)
    assert "missing.log: No such file" in done.stderr
    assert "notes.txt: no Ansible output was found" in done.stderr
    assert "torn.gz: cannot read it to the end" in done.stderr
    assert "good.log" in done.stdout


def test_verbose_lists_what_was_not_understood_inside_a_run(machine):
    log = machine.write("odd.log", "before\nPLAY [a] ***\nTASK [b] ***\nwhat is this\nok: [web1]\n")
    assert "1 line inside runs not understood" in machine.run("import", log).stderr
    verbose = machine.run("import", "odd.log", "-v").stderr
    assert re.findall(".*not understood.*", verbose) == ["odd.log:4: not understood: what is this"]


def test_a_line_of_megabytes_is_kept_or_marked_as_cut(machine):
    results = "".join(
        f'fatal: [{host}]: FAILED! => {{"changed": true, "msg": "big", "stdout": "{"x" * size}"}}\n'
        for host, size in (("a", 5_000_000), ("b", 20_000_000))
    )
    machine.run("import", machine.write("big.log", f"PLAY [all] ***\nTASK [Dump] ***\n{results}ok: [c]\n"))
    kept, cut, last = (machine.json("show", 1, number)[0] for number in (1, 2, 3))
    assert kept["cut"] is False
    assert len(kept["payload"]["stdout"]) == 5_000_000
    assert cut["cut"] is True
    assert cut["message"] == "big"
    assert cut["changed"] is True
    assert last["host"] == "c"


def test_the_same_text_is_two_runs_if_the_callback_announced_two(machine):
    for night in "12":
        log = machine.write(
            "nightly.log", f"playlog: recording http://ctl/runs/{night * 8}-0000-4000-8000-000000000000\n{UNDATED}"
        )
        assert [(run["outcome"], run["uuid"][0]) for run in machine.json("import", log)] == [("created", night)]


def test_an_exported_run_still_knows_its_log(machine, db):
    log = machine.write("old.log", UNDATED)
    machine.run("import", log)
    machine.run("import", "--db", db, "-", stdin=machine.run("export", 1).stdout.encode())
    assert outcomes(machine, db, log) == [(1, "unchanged", "failed")]


def test_runs_with_the_same_text_stay_apart_when_copied_and_deleted(machine, db):
    machine.run("import", "-", stdin=UNDATED.encode() * 3)
    machine.run("delete", 1)
    assert "2 runs created" in machine.run("copy", "--from", ".local/share/playlog/playlog.db", "--to", db).stderr
    again = outcomes(machine, db, "-", stdin=UNDATED.encode() * 3)
    assert again == [(2, "unchanged", "failed"), (3, "unchanged", "failed")]


def test_a_cut_off_logs_own_export_adds_nothing_to_it(machine, daemon):
    [run] = machine.json("import", "-", stdin=DATED[: DATED.index("PLAY RECAP")].encode())
    before = daemon.everything(run)
    assert daemon.request("POST", f"/runs/{run['uuid']}/events", machine.run("export", 1).stdout.encode()).status == 200
    assert daemon.everything(run) == before
