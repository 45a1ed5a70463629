"""The query plans and the packing that the figures in docs/performance.md rest on."""

import re
import uuid
from functools import partial

import pytest

from support import SAMPLES, eventually
from support.events import playbook_events
from support.teams import team_admin

# Matches the step "SEARCH x USING PRIMARY KEY (run_key=? AND number>? AND number<?)".
BY_NUMBER = r"SEARCH x USING PRIMARY KEY \(run_key=\? AND number>\? AND number<\?\)"
# For each request, patterns of the steps that SQLite's plans for it must have.
PLANS = {
    "/runs": ["SCAN r USING INDEX runs_by_start"],
    "/runs?series=nightly": ["SEARCH r USING INDEX runs_by_series"],
    "/runs?host=web1": [r"SEARCH h USING COVERING INDEX run_hosts_by_name \(name=\?\)"],
    "/runs?status=failed": [r"runs_not_succeeded \(status=\?"],
    "/runs?label=rare": [r"run_labels_by_label \(label=\?", "SEARCH r USING INTEGER PRIMARY KEY"],
    "/runs?label=prod": [r"run_labels_by_label \(label=\?", "SCAN r USING INDEX runs_by_start"],
    "/results?since=1h": [r"runs_by_start \(ordered_at>\?", r"long_runs_by_end \(last_at>\?"],
    "/runs/2/unfinished": ["SEARCH x USING COVERING INDEX results_of_note"],
    "/runs?controller=web1": [r"runs_by_controller \(<expr>=\?"],
    "/runs?user=root": [r"runs_by_user \(<expr>=\?"],
    "/runs?actor=root": [r"runs_by_actor \(<expr>=\?"],
    "/runs?environment=prod": [r"runs_by_environment \(<expr>=\?"],
    "/runs?ci_url=job": [r"runs_by_ci_url \(<expr>=\?"],
    "/failures": ["SCAN f USING INDEX latest_failures_in_order"],
    "/failures?host=web2": [r"latest_failures_by_host \(host=\?"],
    "/hosts?status=failed": [r"run_hosts_not_ok \(name>\?", r"run_hosts_by_name \(name=\? AND started_at=\?"],
    "/hosts?failing=true": [r"latest_failures_by_host \(host>\?"],
    "/pending/groups": ["predictions_still_open"],
    "/runs/2/results": [r"SEARCH x USING PRIMARY KEY \(run_key=\?\)"],
    "/runs/2/results/3": [r"SEARCH blocks USING INDEX \S+ \(run_key=\? AND number<\?\)"],
    "/runs/2/failures": ["SEARCH x USING INDEX results_of_note", r"failures_by_host \(series_id=\? AND host=\?"],
    "/runs/2/diff?against=1": [BY_NUMBER],
    "/results?status=failed": ["SCAN r USING INDEX runs_with_bad_results", "SEARCH x USING INDEX results_of_note"],
    "/results?task=Copy": [r"SEARCH t USING COVERING INDEX tasks_by_kind \(kind_id=\? AND run_key>", BY_NUMBER],
    "/results?q=disk": [r"SCAN search_index VIRTUAL TABLE INDEX \d+:M\d+(<>|><)", BY_NUMBER],
    "/tasks?task=Copy&status=failed": [r"tasks_by_kind \(kind_id=\? AND run_key>"],
    "/hosts": [r"SEARCH h USING COVERING INDEX run_hosts_by_name \(name>\?\)"],
    "/hosts/web1": [r"gatherings_by_host \(host=\?", r"inventories_by_host \(host=\?"],
    "/changes": ["SCAN r USING INDEX runs_by_start", r"SEARCH c USING PRIMARY KEY \(run_key=\?"],
    "/changes?host=web1&subject=/a": [r"changes_by_host \(host=\?", "SEARCH r USING INTEGER PRIMARY KEY"],
    "/pending": ["predictions_still_open"],
    "/facts/kernel": [r"gatherings_by_host \(host=\?"],
    "/rollout": [r"SEARCH latest_runs USING PRIMARY KEY \(scope_id=\?", "unfinished_hosts_by_series"],
    "/hosts/web1/changes": [r"changes_by_host \(host=\? AND run_key=\?"],
    "/insights/drift": ["runs_by_series"],
}
# The same for a team, whose lists must not pass over other teams' rows.
TEAM_PLANS = {
    "/runs": [r"SEARCH r USING INDEX runs_by_team \(team=\?"],
    "/runs/last": [r"runs_by_team \(team=\?"],
    "/runs?host=web1": [r"run_hosts_by_team \(team=\? AND name=\?"],
    "/runs?status=failed": [r"runs_not_succeeded_by_team \(team=\? AND status=\?"],
    "/runs?user=root": [r"runs_by_team \(team=\?"],
    "/results?status=failed": [r"runs_with_bad_results_by_team \(team=\?"],
    "/hosts": [r"run_hosts_by_team \(team=\? AND name>\?", r"series_ids_by_team \(team=\? AND series=\?"],
    "/hosts/web1": [r"run_hosts_by_team \(team=\? AND name=\?"],
    "/failures": [r"latest_failures_by_team \(team=\?"],
    "/hosts?failing=true": [r"latest_failures_by_team \(team=\? AND host>\?"],
    "/insights/drift": [r"runs_by_series_id \(series_id=\?"],
    "/audit": [r"audit_by_team \(team=\?"],
}
# Matches a step through an index that has every team's rows.
ALL_TEAMS = r"SCAN [a-z] USING|runs_by_start|run_hosts_by_name|series_ids_by_text|latest_failures_by_host \(host>"
# Matches a step that reads a whole table, such as "SCAN results". A plan may end in "SCAN x", because the page of
# results that a subquery has chosen is also named x.
WHOLE_TABLE = (
    r"SCAN (results|tasks|t|run_hosts|h|blocks|messages|m|c|g)\b|SCAN x(?!;| *$)|CO-ROUTINE x; SCAN x|AUTOMATIC"
)


def plans_of(daemon, request):
    before = len(daemon.log.read_text())
    request()
    return "\n".join(re.findall(r'plan="(.*?)"', daemon.log.read_text()[before:]))


def test_many_hosts_are_not_read_for_each_batch_nor_their_failures_for_each_night(machine):
    daemon = machine.serve(env={"PLAYLOG_LOG": "info,playlog::db=trace"})
    events = playbook_events({"Ping": {f"web{number}": "unreachable" for number in range(300)}}, name="nightly")
    daemon.add(events)
    run = uuid.uuid4()
    daemon.send(run, events[:290])
    plans = plans_of(daemon, lambda: daemon.send(run, events[290:300], first=291))
    assert "run_hosts_by_name (name=? AND started_at=?)" in plans
    assert "SEARCH h USING PRIMARY KEY (run_key=?)" not in plans

    daemon.send(run, events[300:], first=301)
    plans = plans_of(daemon, lambda: daemon.get("/runs/2/failures"))
    assert "COVERING INDEX failures_by_host (series_id=? AND host=? AND closed_at=?)" in plans
    assert "SEARCH f USING PRIMARY KEY (run_key=? AND host=?)" in plans


@pytest.mark.parametrize("team", [None, "blue"])
def test_each_query_reads_a_range_of_the_index_made_for_it(machine, team):
    db = machine.home / "history.db"
    daemon = machine.serve("--db", db, env={"PLAYLOG_LOG": "info,playlog::db=trace"})
    api = team_admin(machine, daemon, db, team) if team else daemon
    failure = {"status": "failed", "payload": {"msg": "no disk"}}
    for _ in range(2):
        tasks = {"Gather": {"web1": {"status": "ok", "facts": True}}, "Copy": {"web1": "changed", "web2": failure}}
        api.add(playbook_events(tasks, name="nightly", labels=["prod"]))
    for path, wanted in (TEAM_PLANS if team else PLANS).items():
        plans = plans_of(daemon, partial(api.get, path))
        assert [step for step in wanted if not re.search(step, plans)] == [], f"{path}\n{plans}"
        assert not re.search(WHOLE_TABLE, plans, re.M), f"{path}\n{plans}"
        assert not (team and re.search(ALL_TEAMS, plans)), f"{path}\n{plans}"


def test_postgresql_reads_each_row_of_a_wide_run_only_a_few_times_without_statistics(machine, postgres):
    url = postgres.new_database()
    daemon = machine.serve("--db", url)
    hosts = [f"web{number}" for number in range(400)]
    outcomes = {"Copy": dict.fromkeys(hosts, "changed"), "Check": dict.fromkeys(hosts, "failed")}
    for day, is_dry in enumerate([True, False, False], 1):
        daemon.add(playbook_events(outcomes, at=f"2024-05-0{day}T09:00:00Z", name="nightly", check_mode=is_dry))
    assert len(daemon.list("/results", status="failed")) == 3 * len(hosts)

    # A session reports what it has read when it ends.
    daemon.process.terminate()
    daemon.process.wait()
    others = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
    eventually(lambda: postgres.sql(url, others) == [("0",)])
    reads = postgres.sql(url, "SELECT relname, sum(idx_tup_read) FROM pg_stat_user_indexes GROUP BY relname")
    reads_per_host = {table: int(count) / len(hosts) for table, count in reads}
    assert reads_per_host["run_hosts"] > 1
    assert {table: count for table, count in reads_per_host.items() if count > 100} == {}


def test_a_run_sent_in_small_batches_ends_in_few_blocks_and_reads_the_same(api, sql):
    def result(number):
        bulk = ""
        if number == 280:
            bulk = "".join(uuid.uuid5(uuid.NAMESPACE_DNS, str(part)).hex for part in range(400))
        return {"status": "changed", "payload": {"msg": f"turn {number}", "bulk": bulk}}

    events = playbook_events({"Count": {f"web{number}": result(number) for number in range(300)}})
    run = uuid.uuid4()
    for seq, event in enumerate(events, 1):
        assert api.send(run, [event], seq).json == {"acked": seq}
    # The blocks hold the first 256 results, the others before the large one, the large one, and the rest.
    assert sql("SELECT number FROM blocks ORDER BY number") == [("1",), ("257",), ("281",), ("282",)]
    assert api.everything({"uuid": run})["results"] == api.everything(api.add(events))["results"]


def test_a_run_too_large_for_memory_is_imported_whole(machine, daemon):
    lines = [
        f'changed: [web{number}] => {{"msg": "host {number}", "bulk": "{"x" * 100_000}"}}' for number in range(300)
    ]
    recap = [f"web{number} : ok=1 changed=1 unreachable=0 failed=0" for number in range(300)]
    log = "\n".join(["PLAY [all] ***", "TASK [Fill] ***", *lines, "PLAY RECAP ***", *recap, ""])
    (run,) = machine.json("import", machine.write("large.log", log))
    assert run["recap_check"] == "matches"
    assert [result["message"] for result in daemon.list("/runs/1/results")] == [f"host {n}" for n in range(300)]


def test_a_very_large_diff_is_not_replaced_by_the_next_one_of_its_result(machine, daemon):
    def diff(path, line_count):
        return (
            f"--- before: {path}\n+++ after: {path}\n@@ -0,0 +1,{line_count} @@\n" + f"+{'x' * 100_000}\n" * line_count
        )

    diffs = "\n[WARNING]: The file is large\n\n".join([diff("/a", 50), diff("/b", 40), diff("/c", 1)])
    log = f"PLAY [all] ***\nTASK [Fill] ***\n{diffs}\nchanged: [web1]\n"
    machine.run("import", machine.write("large.log", log))
    result = daemon.get("/runs/1/results/1")
    assert result["diff"].startswith("--- before: /a")
    assert result["cut"]


def test_once_playlog_has_ended_the_sqlite_file_alone_holds_everything(machine):
    machine.run("import", "--db", "history.db", SAMPLES / "2.22-default-site.log")
    assert sorted(path.name for path in machine.home.glob("history.db*")) == ["history.db", "history.db-reserve"]
    daemon = machine.serve("--db", "history.db", "--webhook", "http://127.0.0.1:1")
    daemon.add(playbook_events({"Ping": {"web1": "ok"}}))
    daemon.process.terminate()
    assert daemon.process.wait() == 0
    assert sorted(path.name for path in machine.home.glob("history.db*")) == ["history.db", "history.db-reserve"]
