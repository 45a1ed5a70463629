"""A failure stays open, in every answer, until a later run of its series shows that it is over."""

import itertools
import json
import re

import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.events import playbook_events
from support.webhooks import WebhookReceiver

FAILS = {"Prepare": {"web1": "ok"}, "Start": {"web1": {"status": "failed", "payload": {"msg": "no disk"}}}}
PASSES = {"Prepare": {"web1": "ok"}, "Start": {"web1": "ok"}, "Verify": {"web1": "ok"}}
SITE = {
    "playbook": "/a/site.yml",
    "inventory": "/a/inventories/prod",
    "repository": "/a",
    "git_remote": "https://git.example.org/ops/a.git",
}
NAMED = {"name": "deploy", "inventory": "/a/inventories/prod"}
AWX = {"playbook": "/runner/project/site.yml", "inventory": "/runner/inventory/hosts", "job_template_id": "7"}


class History:
    """Adds runs a minute apart."""

    def __init__(self, api):
        self.api = api
        self.minutes = itertools.count()

    def events(self, tasks, **metadata):
        return playbook_events(tasks, f"2024-05-01T09:{next(self.minutes):02}:00Z", **metadata)

    def add(self, tasks, **metadata):
        return self.api.add(self.events(tasks, **metadata))

    def open(self, **filters):
        return [(failure["host"], failure["task"]) for failure in self.api.list("/failures", **filters)]


@pytest.fixture
def history(api):
    return History(api)


def metric_samples(api, name):
    text = api.request("GET", "/metrics", root="").body.decode()
    return [
        sample for family in text_string_to_metric_families(text) for sample in family.samples if sample.name == name
    ]


# Each has the metadata of a run that fails, and the tasks and metadata of a later success that proves nothing about it.
UNRELATED_SUCCESSES = {
    "another repository": (SITE, PASSES, SITE | {"git_remote": "git@git.example.org:ops/b.git"}),
    "another job template": (AWX, PASSES, AWX | {"job_template_id": "8"}),
    "another inventory": (NAMED, PASSES, NAMED | {"inventory": "/a/inventories/staging"}),
    "another environment": (NAMED | {"environment": "production"}, PASSES, NAMED | {"environment": "staging"}),
    "a later start": (NAMED, {"Verify": {"web1": "ok"}}, NAMED | {"arguments": {"start_at_task": "Verify"}}),
    "steps": (NAMED, {"Prepare": {"web1": "ok"}}, NAMED | {"arguments": {"step": True}}),
    "other tags": (NAMED, {"Prepare": {"web1": "ok"}, "Start": {"web1": "skipped"}}, NAMED | {"tags": ["prepare"]}),
    "another host": (NAMED, {"Start": {"web2": "ok"}}, NAMED | {"host_limit": "web2"}),
    "another playbook": (SITE, PASSES, SITE | {"playbook": "/a/ping.yml"}),
    "another playbook of one name": (
        SITE | NAMED,
        {"Ping": {"web1": "ok"}},
        SITE | NAMED | {"playbook": "/a/ping.yml"},
    ),
    "an ad-hoc command of one name": (SITE | NAMED, {"ping": {"web1": "ok"}}, NAMED | {"repository": "/a"}),
    "a dry run": (SITE, PASSES, SITE | {"check_mode": True}),
    "no host": (SITE, {}, SITE),
}


@pytest.mark.parametrize("case", UNRELATED_SUCCESSES)
def test_an_unrelated_success_is_no_good_news(machine, db, case):
    metadata, other_tasks, other_metadata = UNRELATED_SUCCESSES[case]
    with WebhookReceiver() as receiver:
        history = History(machine.serve("--db", db, "--webhook", receiver.url))
        api = history.api
        failed = history.add(FAILS, **metadata)
        history.add(other_tasks, **other_metadata)

        [failure] = api.list("/failures")
        assert (failure["host"], failure["task"], failure["message"]) == ("web1", "Start", "no disk")
        assert failure["series_id"] == failed["series_id"]
        assert [(host["name"], host["run_id"]) for host in machine.json("hosts", "--failing", "--url", api.url)] == [
            ("web1", 1)
        ]
        alerting = [
            sample.labels["series_id"] for sample in metric_samples(api, "playlog_open_failures") if sample.value
        ]
        assert alerting == [failed["series_id"]]

        history.add(FAILS, **metadata)
        [group] = api.list("/runs/3/failures")
        assert (group["failing_since"]["id"], group["failed_run_count"]) == (1, 2)

        history.add(PASSES, **metadata)
        assert history.open() == []
        deliveries = [receiver.next_accepted() for _ in range(3)]
        assert [(delivery["event"], delivery["run"]["id"]) for delivery in deliveries] == [
            ("failed", 1),
            ("failed", 3),
            ("recovered", 4),
        ]


CLOSING_RUNS = {
    "it ran": (PASSES, {}),
    "it ran under tags": ({"Start": {"web1": "changed"}}, {"tags": ["start"]}),
    "it was skipped": ({"Start": {"web1": "skipped"}}, {}),
    "it is gone": ({"Prepare": {"web1": "ok"}}, {}),
    "it is gone and another host fails": (
        {"Prepare": {"web1": "ok", "web2": "unreachable"}, "Verify": {"web1": "ok"}},
        {},
    ),
    "the host fails later": ({"Start": {"web1": "ok"}, "Verify": {"web1": "failed"}}, {}),
    "its include was skipped": ({"Start": {"web2": "ok"}, "Verify": {"web1": "ok"}}, {}),
    "the clone is over ssh": (PASSES, {"git_remote": "ssh://git@git.example.org:2222/ops/a"}),
}
RUNS_THAT_LEAVE_DOUBT = {
    "the host fails earlier": ({"Prepare": {"web1": "failed"}}, {}),
    "another host stopped the play": (
        {"Prepare": {"web1": "ok", "web2": "failed"}, "Always": {"web1": "ok", "web2": "ok"}},
        {},
    ),
    "the host left the play": ({"Prepare": {"web1": "ok", "web2": "ok"}, "Start": {"web2": "ok"}}, {}),
    "it was not reached": ({"Start": {"web1": {"status": "ignored", "unreachable": True}}}, {}),
    "a log hides its options": ({"Prepare": {"web1": "ok"}}, {"source": "log"}),
}


def test_what_closes_a_failure_and_what_does_not(history):
    for case, (tasks, metadata) in (CLOSING_RUNS | RUNS_THAT_LEAVE_DOUBT).items():
        history.add(FAILS, **SITE, environment=case)
        history.add(tasks, **(SITE | metadata), environment=case)
        assert (("web1", "Start") in history.open(environment=case)) == (case in RUNS_THAT_LEAVE_DOUBT), case


def test_a_series_recovers_only_when_its_last_failure_closes(machine, db):
    with WebhookReceiver() as receiver:
        history = History(machine.serve("--db", db, "--webhook", receiver.url))
        history.add({"Start": {"web1": "failed", "web2": "unreachable"}}, **NAMED)
        for host in ("web1", "web2"):
            history.add({"Start": {host: "ok"}}, **NAMED, host_limit=host)
        deliveries = [receiver.next_accepted() for _ in range(2)]
        assert [(delivery["event"], delivery["run"]["id"]) for delivery in deliveries] == [
            ("failed", 1),
            ("recovered", 3),
        ]


def test_an_abort_is_open_until_a_run_reaches_its_recap(history):
    ending = {"type": "run_end", "ending": "aborted", "error": "no such handler"}
    for _ in range(2):
        history.api.add([*history.events({}, finish=False, **NAMED), ending])
    [failure] = history.api.list("/failures")
    assert (failure["host"], failure["message"], failure["run_count"]) == (None, "no such handler", 2)
    history.add(FAILS, **NAMED)
    assert history.open() == [("web1", "Start")]


def test_a_clock_that_is_ahead_hides_no_later_failure(machine, api):
    ahead = api.add(playbook_events(PASSES, "2999-01-01T00:00:00Z", **NAMED))
    assert ahead["started_at"].startswith("2999")
    assert ahead["ordered_at"] == ahead["received_at"]
    assert ahead["clock_ahead_ms"] > 0
    assert re.search(r"clock +wrong", machine.run("show", 1, "--url", api.url).stdout)

    # With no time of its own, a run starts when it is heard of.
    api.add(playbook_events(FAILS, None, **NAMED))
    assert api.get("/runs/last")["id"] == 2
    assert api.get("/hosts/web1")["status"] == "failed"
    assert len(api.list("/failures")) == 1

    # A copy is heard of later, but keeps the order.
    machine.write("ahead.jsonl", machine.run("export", 1, "--url", api.url).stdout)
    machine.write("failed.jsonl", machine.run("export", 2, "--url", api.url).stdout)
    machine.run("import", "--db", "copy.db", "failed.jsonl", "ahead.jsonl")
    assert len(machine.json("failing", "--db", "copy.db")) == 1


def test_two_series_with_one_text_are_told_apart(machine, history):
    api = history.api
    for remote in ("https://git.example.org/ops/a.git", "https://git.example.org/ops/b.git"):
        history.add(FAILS, **SITE | {"git_remote": remote})
    labels = [f"site.yml @ inventories/prod [git.example.org/ops/{name}]" for name in "ba"]
    assert [failure["series_label"] for failure in api.list("/failures")] == labels
    assert [host["series_label"] for host in api.list("/hosts/web1/runs")] == labels
    assert all(label in machine.run("failing", "--url", api.url).stdout for label in labels)
    assert len(api.list("/runs", series="site.yml @ inventories/prod")) == 2
    for name in ("playlog_open_failures", "playlog_last_run_timestamp_seconds"):
        assert len({json.dumps(sample.labels) for sample in metric_samples(api, name)}) == 2


def test_retention_counts_by_series_and_neither_closes_nor_opens_a_failure(machine, db, history):
    other = SITE | {"git_remote": "https://git.example.org/ops/b.git"}
    for _ in range(2):
        history.add(PASSES, **other)
    for _ in range(3):
        history.add(FAILS, **SITE)
    history.add({"Start": {"web2": "ok"}}, **SITE, host_limit="web2")
    history.add(FAILS, **NAMED, labels=["keep"])
    history.add(PASSES, **NAMED)
    history.add({"Start": {"web2": "ok"}}, **NAMED, host_limit="web2")

    machine.run("prune", "--db", db, "--runs-per-series", 1)
    assert sorted(run["id"] for run in history.api.list("/runs")) == [2, 3, 5, 6, 7, 8, 9]
    assert [(failure["first_run_id"], failure["last_run_id"]) for failure in history.api.list("/failures")] == [(3, 5)]


def test_a_dismissed_failure_stays_away_until_its_host_fails_again(machine, db, history):
    api = history.api
    older = history.events(FAILS, **NAMED)
    history.add({"Start": {"web1": "failed", "web*": "failed", "web3": "failed"}}, **NAMED)
    ids = {failure["host"]: failure["id"] for failure in api.list("/failures")}
    machine.run("dismiss", ids["web1"], "--url", api.url)
    assert "Dismissed Start on web*" in machine.run("dismiss", "--host", "web*", "--db", db).stderr
    assert api.request("DELETE", f"/failures/{ids['web1']}").status == 404

    api.add(older)
    assert history.open() == [("web3", "Start")]
    machine.run("copy", "--from", db, "--to", "copy.db")
    assert [failure["host"] for failure in machine.json("failing", "--db", "copy.db")] == ["web3"]

    again = history.add(FAILS, **NAMED)
    [failure] = api.list("/failures", host="web1")
    assert (failure["id"], failure["first_run_id"], failure["run_count"]) == (ids["web1"], again["id"], 1)


def test_the_list_pages_and_says_what_it_does_not_follow(machine, history, sql):
    api = history.api
    hosts = [f"web{number}" for number in range(5)]
    for name in ("first", "second"):
        history.add({"Start": dict.fromkeys(hosts, "failed")}, name=name)
    history.add(FAILS)
    history.add(FAILS, name="first", check_mode=True)

    assert [host for host, _ in history.open(limit=3)] == hosts * 2
    assert (api.get("/failures")["total"], api.get("/failures")["untracked_run_count"]) == (10, 1)
    assert history.open(check_mode="true") == [("web1", "Start")]
    assert "Not followed here: 1 run" in machine.run("failing", "--url", api.url).stderr
    assert sql("SELECT count(*) FROM playlog_open_failures WHERE host = 'web1'") == [("2",)]


def test_a_hosts_open_failure_shows_beside_its_latest_success(machine, history):
    api = history.api
    history.add(FAILS, **SITE)
    history.add({"Ping": {"web1": "ok"}}, name="ping")
    assert [(host["status"], host["open_failure_count"]) for host in api.list("/hosts")] == [("ok", 1)]
    assert "1 open failure" in machine.run("hosts", "--url", api.url).stdout
    assert re.search(r"Still failing\n.*Start on web1\n +no disk", machine.run("host", "web1", "--url", api.url).stdout)


def test_a_name_with_a_wildcard_can_be_asked_for_exactly(machine, history):
    api = history.api
    history.add({"Is it up?": {"web*": "changed", "web1": "failed"}, "Is it ups": {"web*": "ok"}}, **NAMED)
    assert len(api.list("/results", task="Is it up?")) == 3
    assert len(api.list("/results", task="Is it up?", exact="true")) == 2
    assert [result["host"] for result in api.list("/results", exact="true", host="web*")] == ["web*"] * 2
    assert len(machine.json("results", "--host", "web*", "--exact", "--url", api.url)) == 2
    assert len(api.list("/hosts/web*/changes")) == 1
    assert "Failures\nnone" in machine.run("host", "web*", "--url", api.url).stdout

    page = api.request("GET", "/hosts/web*", root="").body.decode()
    assert "host=web*&amp;exact=true" in page
    assert "Still failing" not in page


def test_a_logs_command_line_shows_whether_it_was_narrowed(machine, api):
    def import_log(day, options, task, outcome, failed):
        text = f"$ ansible-playbook -i prod site.yml {options}\nPLAY [all] ***\nTASK [{task}] ***\n{outcome}\n"
        recap = f"PLAY RECAP ***\nweb1 : ok={1 - failed} changed=0 unreachable=0 failed={failed}\n"
        machine.run(
            "import", "--url", api.url, "--started-at", f"2024-05-0{day}", machine.write(f"{day}.log", text + recap)
        )
        return len(api.list("/failures"))

    assert import_log(1, "", "Start", 'fatal: [web1]: FAILED! => {"msg": "no disk"}', failed=1) == 1
    for day, options in enumerate(["--start-at-task Verify", "--step", "--tags $TAGS"], 2):
        assert import_log(day, options, "Verify", "ok: [web1]", failed=0) == 1
    assert import_log(5, "", "Verify", "ok: [web1]", failed=0) == 0


def test_facts_merge_by_key_back_to_a_gathering_of_all(history):
    complete = {"gather_subset": ["all"], "module_setup": True}
    for facts in ({"eth1": "gone"}, complete | {"os": "old", "cpus": 2}, {"os": "new"}):
        history.add({"Gather": {"web1": {"status": "ok", "facts": True, "payload": {"ansible_facts": facts}}}})
    assert history.api.get("/hosts/web1")["facts"] == complete | {"os": "new", "cpus": 2}


def test_a_dry_runs_failure_is_marked_on_its_host(machine, history):
    api = history.api
    history.add(FAILS, **NAMED, check_mode=True)
    report = machine.run("host", "web1", "--url", api.url).stdout
    assert re.search(r"^web1: failed in dry run 1", report)
    assert re.search(r"Failures\n.*Start \(dry run\)", report)
    page = api.request("GET", "/hosts/web1", root="").body.decode()
    assert page.count(">dry run<") == 3


def test_the_pages_show_each_kind_of_open_failure(daemon):
    def text_of(path):
        reply = daemon.request("GET", path, root="")
        assert reply.status == 200, reply.body
        return " ".join(re.sub(r"<[^>]*>", "", reply.body.decode()).split())

    assert "No failure is open" in text_of("/failures")
    history = History(daemon)
    for _ in range(2):
        history.add({"<b>Start</b>": FAILS["Start"]}, **NAMED, environment="production")
    history.add(FAILS)
    ending = {"type": "run_end", "ending": "aborted", "error": "no such handler"}
    daemon.add([*history.events({}, finish=False, name="aborted"), ending])
    only_recap = {"type": "recap", "hosts": {"db1": {"failed": 1}}}
    daemon.add([*playbook_events({}, "2999-01-01T00:00:00Z", finish=False, name="quiet"), only_recap])

    page = text_of("/failures")
    for expected in [
        "&lt;b&gt;Start&lt;",
        "on web1",
        "no disk",
        "2 runs, since run 1",
        "The run was aborted no such handler",
        "A task that the source does not show on db1",
        "Not followed here: 1 run",
    ]:
        assert expected in page
    assert "No open failures match" in text_of("/failures?host=nowhere")
    assert "3 open failures" in text_of("/")
    assert "Still failing" in text_of("/hosts/web1")
    assert "1 open failure" in text_of("/hosts?failing=true")
    assert "by a wrong clock" in text_of("/runs/5")
