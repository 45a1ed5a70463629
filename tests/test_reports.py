"""Each report finds what was planted in a dozen real runs, and nothing else, whether they were recorded or logged."""

import re
import subprocess

import pytest

from support import BINARY, ROOT
from support.events import playbook_events
from support.nights import NIGHTS

WEB = ["192.0.2.10", "2001:db8::10", "web-01"]


@pytest.fixture(params=["jsonl", "log"])
def history(request, machine, api, night_files):
    """A daemon with the dozen nights, imported from their recordings or from their text logs."""
    files = [night_files / f"{night}.{request.param}" for night in NIGHTS]
    machine.run("import", "--url", api.url, "--name", "nightly", *files)
    machine.env["PLAYLOG_URL"] = api.url
    api.is_recorded = request.param == "jsonl"
    return api


def failure(message, **fields):
    return {"status": "failed", "payload": {"msg": message}, **fields}


def add_nightly_runs(api, *task_tables):
    """Adds a run of one series for each table of tasks, on consecutive days."""
    for day, tasks in enumerate(task_tables, 1):
        api.add(playbook_events(tasks, f"2024-05-{day:02}T09:00:00Z", name="nightly"))


def test_why_it_failed_and_since_when(machine, history):
    found = history.get("/runs/last/failures")
    [group] = found["items"]
    assert group["task"] == "Check listeners"
    assert sorted(group["hosts"]) == WEB
    assert group["item"] == "8080"
    assert "cannot bind port 8080" in group["message"]
    assert group["is_new"] is False
    assert group["failing_since"]["id"] == 10
    assert group["failed_run_count"] == 3
    assert found["ignored"] == 3
    assert found["rescued"] == 0
    for run, task in ((10, "Check listeners"), (6, "Reach mirror")):
        assert [(group["task"], group["is_new"]) for group in history.list(f"/runs/{run}/failures")] == [(task, True)]
    assert history.list("/runs/9/failures") == []

    first_screen = "\n".join(machine.run("show", "last").stdout.splitlines()[:12])
    assert re.search(r"failed on 3 hosts: Check listeners.*cannot bind.*since +run 10", first_screen, re.S)
    if history.is_recorded:
        assert "(nightly.yml:23)" in first_screen


def test_whether_it_was_seen_before(machine, history):
    def found(text, *flags):
        return [(result["run_id"], result["host"]) for result in machine.json("search", text, *flags)]

    for text in ("mirror timed out", '"timed out"', "MIRROR time*", 'FAILED! => {"msg": "mirror timed out"}'):
        assert found(text) == [(6, "192.0.2.10"), (3, "192.0.2.10")], text
    assert found('"out timed"') == found("timed", "--host", "web-01") == []
    assert found("8080", "--host", "web-01", "--status", "failed") == [(night, "web-01") for night in (12, 11, 10)]
    assert [run["id"] for run in history.list("/runs", q="timed out")] == [6, 3]
    assert {result["snippet"] for result in history.list("/results", q="timed")} == {"mirror timed out"}
    # A plain log does not show what a task that passed printed.
    assert len(found("/srv/assets")) == (12 if history.is_recorded else 0)


def test_what_changed_since_it_last_worked(machine, history):
    diff = history.get("/runs/last/diff")
    [failed] = diff["newly_failed"]
    assert diff["against"]["id"] == 9
    assert failed["task"] == "Check listeners"
    assert sorted(failed["hosts"]) == WEB
    assert diff["not_reached"] == 3
    empty = "still_failing recovered changed tasks_added tasks_gone hosts_added hosts_gone settings".split()
    assert {name: diff[name] for name in empty if diff[name]} == {}
    assert [file["path"] for file in diff["files"]] == (["nightly.yml"] if history.is_recorded else [])
    if history.is_recorded:
        assert "-    port: 80\n  +    port: 8080" in machine.run("diff", "last").stdout

    [recovered] = history.get("/runs/4/diff", against=3)["recovered"]
    assert recovered["task"] == "Reach mirror"
    assert recovered["hosts"] == ["192.0.2.10"]
    assert "name a second run" in machine.run("diff", 1, status=1).stderr


def test_what_happened_to_a_host(machine, history):
    assert [run["run_id"] for run in history.list("/hosts/192.0.2.10/runs", status="failed")] == [12, 11, 10, 6, 3]
    changes = history.list("/hosts/web-01/changes")
    assert [change["task"] for change in changes] == ["Rewrite motd"] * 12 + ["Install once"]
    assert "-night 11\n+night 12" in changes[0]["diff"]
    assert re.search(r"Runs.*Failures.*cannot bind.*Changes.*\+night 12", machine.run("host", "web-01").stdout, re.S)

    history.add(playbook_events({"Ping": {"retired": "ok"}}))
    assert [host["name"] for host in machine.json("hosts", "--failing")] == WEB
    assert [host["name"] for host in machine.json("hosts", "--not-seen-since", "30d")] == ["retired"]


def test_what_to_fix(machine, history):
    [drift] = history.list("/insights/drift")
    [flaky] = history.list("/insights/flaky")
    assert drift["task"] == "Rewrite motd"
    assert drift["hosts"] == ["web-01"]
    assert drift["runs"] == list(reversed(NIGHTS))
    assert flaky["task"] == "Reach mirror"
    assert flaky["hosts"] == ["192.0.2.10"]
    assert flaky["runs"] == [6, 3]
    # Only the planted task is sure to be slow. On a loaded machine, any other may be listed too.
    [slow] = [task for task in history.list("/insights/slow") if task["task"] == "Warm cache"]
    assert 1100 <= slow["median_ms"] <= slow["p95_ms"] < slow["total_ms"]
    assert len(slow["runs"]) == 12
    assert "failed in 2 of 12 runs and passed in between, on 192.0.2.10" in machine.run("insights").stdout


def test_slow_tasks_are_ranked_by_total_time_with_their_trend(api):
    def taking(day, seconds):
        return {"web": {"status": "ok", "at": f"2024-05-{day:02}T09:00:{seconds:06.3f}Z"}}

    task_tables = [
        {"Ping": taking(day, 0.1), "Fetch": taking(day, 3), "Build": taking(day, build_seconds)}
        for day, build_seconds in enumerate((2, 2, 2, 6, 6, 8), 1)
    ]
    add_nightly_runs(api, *task_tables)
    columns = ("task", "total_ms", "median_ms", "p95_ms", "trend")
    rows = [[row[column] for column in columns] for row in api.list("/insights/slow")]
    assert rows == [["Build", 26000, 4000, 8000, 3.0], ["Fetch", 18000, 3000, 3000, 1.0]]
    slower = api.get("/runs/6/diff", against=1)["slower"]
    assert [(row["task"], row["before_ms"], row["after_ms"]) for row in slower] == [("Build", 2000, 8000)]


def test_a_retry_is_flaky_and_one_outage_is_not(api):
    retried = {"status": "ok", "retries": [{"attempt": 1}]}
    task_tables = [{"Fetch": {"a": retried}, "Start": {"a": status}} for status in ("ok", "failed", "failed", "ok")]
    add_nightly_runs(api, *task_tables)
    assert [(row["task"], row["retried_run_count"]) for row in api.list("/insights/flaky")] == [("Fetch", 4)]


def test_changes_leave_out_dry_runs_unless_asked(machine, api):
    for is_dry in (False, True):
        api.add(playbook_events({"Copy": {"web": "changed"}}, check_mode=is_dry))
    assert [result["run_id"] for result in api.list("/results", status="changed")] == [1]
    assert [result["run_id"] for result in api.list("/results", status="changed", check_mode="true")] == [2]
    hint = machine.run("results", "--status", "changed", "--since", "12h", "--url", api.url).stderr
    assert "latest run started" in hint
    assert "--check-mode true" in hint


def test_a_run_that_never_reached_the_task_does_not_make_its_failure_new(api):
    full = {"Ping": {"a": "ok"}, "Start": {"a": failure("disk full")}}
    stopped_early = {"Ping": {"a": "unreachable"}}
    other_failure = {"Ping": {"a": "ok"}, "Start": {"a": failure("no user")}}
    add_nightly_runs(api, full, stopped_early, full, other_failure)
    assert [api.list(f"/runs/{run}/failures")[0]["is_new"] for run in (1, 3, 4)] == [None, False, True]


def test_tasks_are_matched_by_occurrence_and_settings_are_compared(api):
    def add_run(at, second_status, last_task, hosts, **metadata):
        tasks = {
            "Copy": dict.fromkeys(hosts, "ok"),
            "Again": dict.fromkeys(hosts, second_status),
            last_task: {"a": "ok"},
        }
        events = playbook_events(tasks, at, name="nightly", **metadata)
        # A dict cannot hold two tasks of one name, so the second gets its name here.
        api.add([event | {"name": "Copy"} if event.get("name") == "Again" else event for event in events])

    add_run("2024-05-01T09:00:00Z", "ok", "Old", "ab", git_commit="1a", arguments={"forks": 5})
    add_run("2024-05-02T09:00:00Z", "changed", "New", "ac", git_commit="2b", arguments={"forks": 50})
    diff = api.get("/runs/2/diff")
    assert [(row["task"], row["hosts"], row["results"]) for row in diff["changed"]] == [("Copy", ["a"], [3])]
    assert [[row["task"] for row in diff[name]] for name in ("tasks_added", "tasks_gone")] == [["New"], ["Old"]]
    assert diff["hosts_added"] == ["c"]
    assert diff["hosts_gone"] == ["b"]
    assert [tuple(row.values()) for row in diff["settings"]] == [("git_commit", "1a", "2b"), ("arguments.forks", 5, 50)]


def test_no_search_is_a_syntax_error_and_none_finds_a_secret(machine, api, db):
    message = "C:\\Temp\\it's (50%) a_b: NOT near* <x> & größe 磁盘; password=hunter2 for acme1234"
    api.add(playbook_events({"Copy": {"web": failure(message)}}))
    for text in ("C:\\Temp\\it's", "(50%)", "NOT", "a_b:", "<x> &", "GRÖßE", "盘", '"near', "copy temp"):
        assert len(api.list("/results", q=text)) == 1, text
    for text in ("*", '"', "'; --", "q:* & !z", "\\", "NEAR(a b)", "\0", "hunter2", "x" * 5000):
        assert api.list("/results", q=text) == [], text
    machine.run("redact", "--db", db, "--pattern", r"acme\d+")
    assert [len(api.list("/results", q=text)) for text in ("acme1234", "temp")] == [0, 1]
    api.request("DELETE", "/runs/1")
    assert api.list("/results", q="temp") == []


def test_a_search_pages_through_many_runs_without_gaps(api):
    hosts = {f"node{number}": failure("disk full" if number % 3 else "full disk") for number in range(30)}
    add_nightly_runs(api, *[{"Copy": hosts}] * 7)
    found = [(result["run_id"], result["number"]) for result in api.list("/results", q='"disk full"', limit=9)]
    assert len(set(found)) == 140
    assert found == sorted(found, reverse=True)


def test_the_manuals_examples_work(machine, recorded_nights):
    pages = (ROOT / "docs/investigating.md").read_text() + (ROOT / "docs/insights.md").read_text()
    manual = pages.replace("http://127.0.0.1:8642", recorded_nights.url)
    examples = [line for block in re.findall(r"```sh\n(.*?)```", manual, re.S) for line in block.splitlines()]
    assert len(examples) > 20

    # The examples call it `playlog`, whatever the name of the file under test.
    (machine.home / "playlog").symlink_to(BINARY)
    env = machine.env | {"PATH": f"{machine.home}:{machine.env['PATH']}"}
    for example in examples:
        command, _, target = example.replace("curl ", "curl --fail --noproxy '*' ").partition(" > ")
        done = subprocess.run(command, shell=True, cwd=machine.home, env=env, capture_output=True, text=True)
        assert done.returncode == 0, (example, target, done.stderr)
        assert done.stdout, (example, target, done.stderr)
        assert '"items":[]' not in done.stdout, (example, target, done.stderr)


def test_check_mode_changes_nothing_whether_the_run_or_the_task_has_it(api):
    for day, is_dry in ((1, False), (2, True)):
        tasks = {"Usual": {"a": "changed"}, "Contrary": {"a": "changed"}, "Last": {"a": "ok" if is_dry else "failed"}}
        events = playbook_events(tasks, f"2024-05-0{day}T09:00:00Z", check_mode=is_dry)
        api.add([event | {"check_mode": not is_dry} if event.get("name") == "Contrary" else event for event in events])
    assert [(row["run_id"], row["task"]) for row in api.list("/hosts/a/changes")] == [(2, "Contrary"), (1, "Usual")]
    assert [(host["run_id"], host["status"]) for host in api.list("/hosts")] == [(1, "failed")]


def test_a_narrowed_run_is_no_baseline_and_does_not_end_a_streak_of_failures(machine, api):
    runs = [
        ({"a": "ok", "b": "ok"}, None),
        ({"a": "failed", "b": "ok"}, None),
        ({"b": "ok"}, "b"),
        ({"a": "failed", "b": "ok"}, None),
        ({"a": "failed", "b": "failed"}, None),
    ]
    for day, (hosts, limit) in enumerate(runs, 1):
        api.add(playbook_events({"Start": hosts}, f"2024-05-0{day}T09:00:00Z", name="nightly", host_limit=limit))
    assert api.get("/runs/5/diff")["against"]["id"] == 1
    assert api.list("/runs/5/failures")[0]["failing_since"]["id"] == 2
    ending = {"type": "run_end", "ending": "aborted", "error": "no such handler"}
    api.add([*playbook_events({}, "2024-05-09T09:00:00Z", finish=False, name="nightly"), ending])
    assert "no such handler" in machine.run("diff", "last", "--url", api.url).stdout
