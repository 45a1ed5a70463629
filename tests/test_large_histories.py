"""Where a large run or history is read in another way than a small one, the answers are the same."""

import datetime
import uuid

from support.events import playbook_events

HOSTS = [f"web{number:03}" for number in range(300)]


def at_minute(number):
    return (datetime.datetime(2024, 5, 1, tzinfo=datetime.UTC) + datetime.timedelta(minutes=number)).isoformat()


def test_a_wide_run_in_many_batches_counts_an_amended_result_of_an_earlier_batch(api):
    tasks = {"Ping": dict.fromkeys(HOSTS, "ok") | {"web007": "failed"}, "Copy": dict.fromkeys(HOSTS, "changed")}
    events = playbook_events(tasks, finish=False)
    events.insert(500, {"type": "amend", "result": 8, "status": "rescued"})
    run = uuid.uuid4()
    for first in range(0, len(events), 100):
        api.send(run, events[first : first + 100], first=first + 1)

    counts = {host["name"]: host["counts"] for host in api.list(f"/runs/{run}/hosts")}
    assert list(counts) == HOSTS
    assert {name for name in HOSTS if (counts[name]["ok"], counts[name]["changed"]) != (1, 1)} == {"web007"}
    assert (counts["web007"]["failed"], counts["web007"]["rescued"]) == (0, 1)


def test_lists_of_hosts_page_through_those_in_a_state(api):
    api.add(playbook_events({"Ping": dict.fromkeys(HOSTS, "failed")}, at_minute(0), name="nightly"))
    recovered = dict.fromkeys(HOSTS[:280:2], "ok")
    api.add(playbook_events({"Ping": recovered}, at_minute(1), name="nightly"))
    api.add(playbook_events({"Other": {"web001": "ok"}}, at_minute(2), name="other"))

    def names(**query):
        return [host["name"] for host in api.list("/hosts", limit=70, **query)]

    failing = [name for name in HOSTS if name not in recovered]
    assert names(failing="true") == failing
    assert names(status="failed") == failing[1:]
    assert names(status="ok") == sorted([*recovered, "web001"])
    assert [host["name"] for host in api.list("/hosts") if host["open_failure_count"] == 1] == failing


def test_a_failure_of_many_hosts_dates_from_the_first_run_whose_failure_is_still_open(api):
    def night(number, failing):
        outcomes = dict.fromkeys(HOSTS[:20], "ok") | dict.fromkeys(failing, "failed")
        return api.add(playbook_events({"Ping": outcomes}, at_minute(number), name="nightly"))["id"]

    def recurrence(run):
        [failure] = api.list(f"/runs/{run}/failures")
        return failure["failing_since"]["id"], failure["failed_run_count"]

    night(0, HOSTS[:20])
    night(1, [])
    first = night(2, HOSTS[:1])
    night(3, HOSTS[:12])
    last = night(4, HOSTS[:20])
    assert recurrence(last) == (first, 3)
    night(5, [])
    assert recurrence(last) == (first, 3)


def test_a_rare_word_or_task_is_found_behind_many_runs(api):
    rare = {"Seed": {"web1": {"status": "ok", "message": "quorum reached"}}}
    for number in range(100):
        tasks = rare if number in (0, 3, 98) else {"Ping": {"web1": "ok"}}
        api.add(playbook_events(tasks, at_minute(number)))
    for query in ({"q": "quorum"}, {"task": "Seed"}, {"q": ["nowhere", "reached"]}):
        assert [result["run_id"] for result in api.list("/results", **query)] == [99, 4, 1]
    assert [run["id"] for run in api.list("/runs", q="quorum", limit=2)] == [99, 4, 1]
    assert api.list("/results", q="nowhere") == []


def test_a_period_has_the_results_of_runs_that_began_long_before_it(api):
    minutes_before = [3000, 61, 60, 59, 1]
    for minutes in minutes_before:
        late = {"status": "ok", "started_at": at_minute(0), "at": at_minute(0)}
        api.add(playbook_events({"Early": {"web1": "ok"}, "Late": {"web1": late}}, at_minute(-minutes)))
    for oldest_first in ("false", "true"):
        found = api.list("/results", since=at_minute(0), oldest_first=oldest_first)
        assert sorted((result["run_id"], result["task"]) for result in found) == [(n, "Late") for n in range(1, 6)]


def test_a_rare_label_and_a_common_one_find_their_runs(api):
    for number in range(12):
        labels = ["prod", "canary"] if number in (1, 7) else ["prod"]
        api.add(playbook_events({"Ping": {"web1": "ok"}}, at_minute(number), labels=labels))
    assert [run["id"] for run in api.list("/runs", label="canary")] == [8, 2]
    assert [run["id"] for run in api.list("/runs", label="prod", limit=5)] == list(range(12, 0, -1))


def test_hosts_are_paged_in_the_order_of_bytes_whatever_the_databases_language(api):
    names = ["Web1", "Zeta", "_db", "app-2", "app1", "éclair"]
    api.add(playbook_events({"Ping": dict.fromkeys(reversed(names), "failed")}, name="nightly"))
    for limit in (1, 100):
        for query in ({}, {"failing": "true"}):
            hosts = api.list("/hosts", limit=limit, **query)
            assert [(host["name"], host["open_failure_count"]) for host in hosts] == [(name, 1) for name in names]
        assert [failure["host"] for failure in api.list("/failures", limit=limit)] == names


def test_each_page_of_a_long_history_of_facts_is_a_part_of_the_whole(api):
    for number in range(45):
        facts = {"ansible_kernel": f"6.{number // 2}"}
        if number % 7 != 3:
            facts |= {"gather_subset": ["all"], "module_setup": True, f"ansible_eth{number % 3}": {"mtu": 1500}}
        gathered = {"status": "ok", "facts": True, "payload": {"ansible_facts": facts}}
        environment = "staging" if number % 10 == 9 else "production"
        api.add(playbook_events({"Gather": {"web1": gathered}}, at_minute(number), environment=environment))

    whole = api.get("/hosts/web1/facts/history", limit=1000)["items"]
    assert [change["after"] for change in whole if change["key"] == "ansible_kernel"][:3] == ["6.22", "6.21", "6.20"]
    for limit in (1, 7):
        assert api.list("/hosts/web1/facts/history", limit=limit) == whole
