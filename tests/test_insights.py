"""Insights claim only what they saw, and a filter on check mode goes by each task's own."""

import html
import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from support.events import playbook_events, recap_event

FIRST_DAY = datetime(2024, 5, 1, 9, tzinfo=UTC)
TOPICS = ("drift", "flaky", "slow")
GOOD_NEWS = re.compile("No drift|No flaky task|No slow task")

CHECK_MODE_PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  check_mode: false
  tasks:
    - {name: Always real, debug: {}, changed_when: true}
- hosts: localhost
  gather_facts: false
  tasks:
    - {name: Usual, debug: {}, changed_when: true}
    - {name: Never real, debug: {}, changed_when: true, check_mode: true}
"""

TEMPLATED_CHECK_MODE_PLAYBOOK = """
- hosts: web-01, 192.0.2.10
  gather_facts: false
  tasks:
    - {name: Word, debug: {}, changed_when: true, check_mode: "yes"}
    - {name: By host, debug: {}, changed_when: true, check_mode: "{{ idx == 1 }}"}
    - {name: Loop, debug: {}, changed_when: true, check_mode: "{{ item <= idx }}", loop: [2, 1]}
"""


def at(day, seconds=0):
    return (FIRST_DAY + timedelta(days=day, seconds=seconds)).isoformat()


def add_run(api, day, tasks, name="nightly", **metadata):
    return api.add(playbook_events(tasks, at(day), name=name, **metadata))


def taking(day, seconds, status="ok", hosts=("web",)):
    return {host: {"status": status, "at": at(day, seconds)} for host in hosts}


def add_timed_runs(api, seconds_by_task):
    """Adds a run a day. Each task has a list of the seconds that it takes in those runs."""
    for day, times in enumerate(zip(*seconds_by_task.values(), strict=True)):
        add_run(api, day, {task: taking(day, time) for task, time in zip(seconds_by_task, times, strict=True)})


def page_html(api, path, **query):
    reply = api.request("GET", path, headers={"Accept": "text/html"}, root="", **query)
    assert reply.status == 200, reply.body
    return reply.body.decode()


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def captions(markup):
    return [text_of(caption) for caption in re.findall(r"<figcaption>\s*<span>(.*?)</span>", markup, re.S)]


def answers(machine, api, **query):
    """What the API, the command and the page say for one filter, each as one text."""
    pages = [api.get(f"/insights/{topic}", **query) for topic in TOPICS]
    sentences = [[page["message"] or "", *page["not_judged"], page["looked_at"]["summary"]] for page in pages]
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in query.items()]
    command = machine.run("insights", "--url", api.url, *flags)
    return [
        " ".join(" ".join(of_topic) for of_topic in sentences),
        command.stdout + command.stderr,
        text_of(page_html(api, "/insights", **query)),
    ]


def test_what_got_slower_is_noticed_from_its_second_run_and_listed_first(machine, api):
    add_timed_runs(
        api,
        {
            "Long": [300] * 20,
            "Four times": [2] * 16 + [60] * 4,
            "Twice": [2] * 18 + [30] * 2,
            "Once": [2] * 19 + [60],
            "For long": [2] * 3 + [12] * 17,
            "With a lull": [2] * 14 + [22, 22, 22, 2, 22, 22],
            "In two steps": [2] * 2 + [10] * 16 + [50] * 2,
            "Recovered": [2] * 13 + [60] * 4 + [2] * 3,
            "Quicker": [60] * 17 + [2] * 3,
            "Alternating": [2, 9, 9, 2] * 4 + [2, 2, 9, 9],
            "Jittery": [2, 2.2, 1.9, 2.1] * 4 + [2, 2, 2.3, 2.3],
        },
    )
    found = {slow["task"]: slow for slow in api.list("/insights/slow")}
    assert list(found)[:6] == ["Four times", "In two steps", "Twice", "With a lull", "For long", "Long"]
    assert {task: slow["pace"] for task, slow in found.items() if slow["pace"] != "slower"} == {
        "Long": "steady",
        "Jittery": "steady",
        "Quicker": "quicker",
        "Once": "uneven",
        "Recovered": "uneven",
        "Alternating": "uneven",
    }
    assert found["Four times"]["shift"] == {"first_run_id": 17, "run_count": 4, "before_ms": 2000, "after_ms": 60000}
    assert found["Four times"]["trend"] == 30
    assert "uneven: 1m00s in run 20" in found["Once"]["evidence"]
    first_finding = machine.run("insights", "slow", "--url", api.url, "-n", 1).stdout
    assert re.search("Four times\n *slower in its last 4 runs: from 2.0s to 1m00s", first_finding)


def test_a_slowdown_is_listed_although_it_is_too_recent_to_move_the_p95(daemon):
    add_timed_runs(daemon, {"Long": [300] * 42, "Quick": [0.1] * 40 + [5] * 2})
    slower, _ = daemon.list("/insights/slow", runs=50)
    assert (slower["task"], slower["p95_ms"], slower["pace"]) == ("Quick", 100, "slower")


def test_noise_is_seldom_taken_for_a_slowdown_and_does_not_hide_one(daemon):
    chance = random.Random(1)

    def noisy(run_count, factor=1):
        return [factor * chance.uniform(1, 8) for _ in range(run_count)]

    tasks = {f"Noisy {number}": noisy(20) for number in range(100)}
    tasks |= {f"Slowed {number}": noisy(18) + noisy(2, factor=20) for number in range(20)}
    tasks |= {f"Creeping {number}": [day + time for day, time in enumerate(noisy(20))] for number in range(20)}
    add_timed_runs(daemon, tasks)
    slower = [slow["task"].split()[0] for slow in daemon.list("/insights/slow") if slow["pace"] == "slower"]
    assert slower.count("Slowed") == 20
    assert slower.count("Creeping") == 20
    assert slower.count("Noisy") <= 2


def test_a_run_that_did_less_work_neither_ends_a_slowdown_nor_is_a_speedup(api):
    for day, seconds in enumerate([2, 2, 2, 60, 60]):
        add_run(api, day, {"Slowed": taking(day, seconds, hosts="ab"), "Same": taking(day, 30, hosts="ab")})
    add_run(api, 5, {"Slowed": taking(5, 1, hosts="a"), "Same": taking(5, 1, hosts="a")}, host_limit="a")
    add_run(api, 6, {"Slowed": taking(6, 1, "failed", hosts="a"), "Same": taking(6, 1, "failed", hosts="b")})
    paces = [(slow["task"], slow["pace"]) for slow in api.list("/insights/slow")]
    assert paces == [("Slowed", "slower"), ("Same", "steady")]


def batched_run(day, seconds_by_batch, lines):
    """A run with a play for each batch, all of one name. `lines` says where each play's task is written."""
    events = [{"type": "run_start", "format": 1, "at": at(day), "name": "nightly"}]
    for number, (seconds, line) in enumerate(zip(seconds_by_batch, lines, strict=True), 1):
        events += [
            {"type": "play_start", "name": "Deploy", "at": at(day)},
            {"type": "task_start", "play": number, "name": "Build", "at": at(day), "path": "site.yml", "line": line},
            {"type": "result", "task": number, "host": f"web{number}", "status": "ok", "at": at(day, seconds)},
        ]
    return [*events, recap_event(events), {"type": "run_end", "ending": "finished", "at": at(day, 60)}]


def test_the_task_page_has_the_figures_of_insights(api):
    add_run(api, 0, {"Build": taking(0, 2), "app : Build": taking(0, 500), "build": taking(0, 40)})
    api.add(batched_run(1, [4, 4], lines=[5, 5]))
    add_run(api, 2, {"Build": taking(2, 0.01, "skipped")})
    add_run(api, 3, {"Build": taking(3, 10, "unreachable")})
    add_run(api, 4, {"Build": taking(4, 50)}, check_mode=True)
    add_run(api, 5, {"Build": taking(5, 50)}, name="weekly")

    [slow] = api.list("/insights/slow", task="Build", series="nightly", exact="true")
    assert (slow["median_ms"], slow["runs"]) == (5000, [2, 1])
    figures = "quickest 2.0s · median 5.0s · slowest 8.0s · 2 runs · too few runs to show a trend"
    assert captions(page_html(api, "/tasks", task="Build", series_id=slow["series_id"], exact="true")) == [figures]

    # Without the series and `exact`, the other tasks get charts of their own.
    page = page_html(api, "/tasks", task="Build")
    assert re.findall("<h2>(.*?)</h2>", page) == ["Build", "Build", "app : Build", "build"]
    assert captions(page)[1] == figures
    assert page.count(">check mode<") == 1
    [dry] = captions(page_html(api, "/tasks", task="Build", check_mode="true"))
    assert "median 50.0s" in dry


def test_two_plays_of_one_name_are_not_taken_for_batches(api):
    api.add(batched_run(0, [3, 4, 20], lines=[5, 5, 9]))
    assert [(slow["line"], slow["median_ms"]) for slow in api.list("/insights/slow")] == [(9, 20000), (5, 7000)]


def test_the_task_page_says_when_it_has_no_figures_or_no_room(daemon):
    add_run(daemon, 0, {"Loose": taking(0, 2)}, name=None)
    add_run(daemon, 0, {f"Step {number}": taking(0, 2) for number in range(11)})
    assert "No figures" in page_html(daemon, "/tasks", task="Loose")
    page = page_html(daemon, "/tasks", task="Step*")
    assert len(captions(page)) == 10
    assert "More tasks or series match than are charted" in page


def test_good_news_needs_enough_matching_runs(machine, api):
    for day in range(4):
        tasks = {"Ping": {"web": "ok"}, "Rare": {"web": "ok" if day == 0 else "skipped"}}
        if day == 3:
            tasks["Ping"]["new"] = "ok"
        add_run(api, day, tasks)
        add_run(api, day, {"Ping": {"db": "ok"}}, name="audit", check_mode=True)
        add_run(api, day, {"Ping": {"db": "ok"}}, name=None)
        add_run(api, day, {"Ping": {f"node{day}": "ok"}}, name="pull", host_limit=f"node{day}")
    add_run(api, 4, {"Ping": {"db": "ok"}}, finish=False)

    cases = [
        ({"series": "none"}, "Nothing to judge", "Looked at no runs."),
        ({"host": "none"}, "Nothing to judge", "Looked at no runs."),
        ({"since": "2030-01-01"}, "Nothing to judge", "Looked at no runs."),
        ({"host": "db"}, "Nothing to judge", "Left out: 4 dry runs; 1 run still going on; 4 runs without a series"),
        ({"task": "none"}, "no task in these runs matches", "Looked at 8 runs of 2 series"),
        ({"task": "Rare"}, "Too few runs to judge", "Series with too few runs: nightly."),
        ({"host": "new"}, "Too few runs to judge", "Looked at 1 run of 1 series"),
        ({"runs": 2}, "Too few runs to judge", "4 runs beyond the latest 2 of each series"),
    ]
    for query, verdict, account in cases:
        for answer in answers(machine, api, **query):
            assert not GOOD_NEWS.search(answer), (query, answer)
            assert verdict in answer, (query, answer)
            assert account in answer, (query, answer)
        assert not any(api.get(f"/insights/{topic}", **query)["has_enough_runs"] for topic in TOPICS)

    for answer in answers(machine, api):
        assert "Only 1 of 2 series could be judged. No drift" in answer
        assert "Series with too few runs: pull." in answer
        assert "Hosts reached in fewer than 3 runs of their series: new." in answer

    page = api.get("/insights/drift", series="nightly", host="web")
    assert page["message"].startswith("No drift")
    assert (page["has_enough_runs"], page["not_judged"]) == (True, [])
    assert (page["looked_at"]["run_count"], page["looked_at"]["last_run_at"][:10]) == (4, "2024-05-04")


def test_runs_without_times_do_not_show_that_nothing_is_slow(api):
    for day in range(3):
        start, *rest = playbook_events({"Ping": {"web": "ok"}}, at(day), name="nightly")
        api.add([start, *(event | {"at": None, "started_at": None} for event in rest)])
    page = api.get("/insights/slow")
    assert page["message"].startswith("Too few runs to judge")
    assert "No task's time is known in 3 runs." in page["not_judged"]


def test_reaching_the_limit_on_series_is_said(daemon):
    for number in range(52):
        add_run(daemon, number, {"Ping": {"web": "ok"}}, name=f"job {number}")
    looked_at = daemon.get("/insights/drift")["looked_at"]
    assert looked_at["series_count"] == 50
    assert "2 runs beyond the latest 20 of each series and the 50 series that ran last" in looked_at["summary"]


def test_drift_leaves_out_hosts_that_have_long_been_absent(api):
    for day in range(6):
        hosts = {"stays": "changed"}
        if day < 3:
            hosts |= {"retired": "changed", "down": "changed"}
        else:
            hosts["down"] = "unreachable"
        if day < 4:
            hosts["lately missed"] = "changed"
        add_run(api, day, {"Rewrite": hosts})

    page = api.get("/insights/drift")
    assert [drift["hosts"] for drift in page["items"]] == [["lately missed", "stays"]]
    assert page["not_judged"] == ["Hosts left out because their series has stopped reaching them: down, retired."]
    page = api.get("/insights/drift", host="retired")
    assert (page["items"], page["has_enough_runs"]) == ([], False)


def test_a_limit_makes_a_host_absent_only_after_a_month(api):
    for day in range(3):
        add_run(api, day, {"Rewrite": {"a": "changed", "b": "changed"}})
    for first_day, hosts in ((3, ["a", "b"]), (40, ["a"])):
        for day in range(first_day, first_day + 3):
            add_run(api, day, {"Rewrite": {"a": "changed"}}, host_limit="a")
        assert [drift["hosts"] for drift in api.list("/insights/drift")] == [hosts]


def test_a_host_is_judged_by_its_own_latest_runs(api):
    for day in range(9):
        host = f"node{day % 3}"
        add_run(api, day, {"Rewrite": {host: "changed"}}, host_limit=host)
    assert [drift["runs"] for drift in api.list("/insights/drift", host="node0", runs=3)] == [[7, 4, 1]]


def test_a_change_that_was_only_predicted_is_not_called_a_change(api):
    for day in range(3):
        events = playbook_events({"Probe": {"web": "changed"}}, at(day), name="nightly")
        api.add([event | {"check_mode": True} if event["type"] == "task_start" else event for event in events])
        add_run(api, day, {"Copy": {"web": "changed"}}, check_mode=True)

    page = api.get("/insights/drift")
    assert page["items"] == []
    assert page["not_judged"] == ["Changes that a task in check mode only predicted are left out."]
    [drift] = api.list("/insights/drift", check_mode="true")
    assert drift["evidence"] == "would have changed in each of its last 3 runs on web"


def test_two_series_of_one_text_are_told_apart_and_each_links_to_its_own_task(machine, api):
    for day in range(3):
        for environment, seconds in (("production", 9), ("staging", 4)):
            tasks = {"Ready?": taking(day, seconds, "changed"), "Ready!": taking(day, 0.1)}
            add_run(api, day, tasks, environment=environment)

    found = api.list("/insights/slow")
    assert [(slow["series"], slow["series_label"]) for slow in found] == [
        ("nightly", "nightly [production]"),
        ("nightly", "nightly [staging]"),
    ]
    assert [slow["series_id"] for slow in found] == [api.get(f"/runs/{run}")["series_id"] for run in (1, 2)]
    assert "in nightly [staging]: runs 6, 4, 2" in machine.run("insights", "--url", api.url).stdout

    slow_section = page_html(api, "/insights", runs=2).partition('id="slow"')[2]
    links = [html.unescape(link) for link in re.findall(r'href="[./]*(tasks\?[^"]*)"', slow_section)]
    for link, median in zip(links, ("9.0s", "4.0s"), strict=True):
        [caption] = captions(page_html(api, f"/{link}"))
        assert f"median {median}" in caption
        assert "2 runs" in caption


def assert_check_mode_goes_by_task(api, real, dry):
    """Checks two runs of CHECK_MODE_PLAYBOOK, of which the second had `--check`."""
    real_tasks = {(real["id"], "Always real"), (real["id"], "Usual"), (dry["id"], "Always real")}
    checked_tasks = {(real["id"], "Never real"), (dry["id"], "Usual"), (dry["id"], "Never real")}

    def listed(path, **query):
        return {(item["run_id"], item.get("task") or item["name"]) for item in api.list(path, limit=2, **query)}

    for mode, expected in (("true", checked_tasks), ("false", real_tasks)):
        for path in ("/results", "/tasks", "/hosts/localhost/changes"):
            assert listed(path, check_mode=mode) == expected, path
        assert listed("/results", check_mode=mode, status="changed", q="real") == {
            (run_id, task) for run_id, task in expected if task != "Usual"
        }
        for part in ("results", "tasks"):
            of_runs = [listed(f"/runs/{run['id']}/{part}", check_mode=mode) for run in (real, dry)]
            assert of_runs[0] | of_runs[1] == expected, part

    marked = {(result["run_id"], result["task"]) for result in api.list("/results") if result["check_mode"]}
    assert marked == checked_tasks
    assert listed("/results", status="changed") == real_tasks
    assert listed("/results", status="changed", check_mode=["true", "false"]) == real_tasks | checked_tasks
    assert {task for _, task in listed("/results", status="changed", series_id=real["series_id"])} == {
        "Always real",
        "Usual",
    }
    assert len(listed("/results", status="changed", series_id=dry["series_id"])) == 3
    # A list of runs still goes by the run.
    assert [run["id"] for run in api.list("/runs", check_mode="true", q="usual")] == [dry["id"]]
    assert [run["id"] for run in api.list("/runs", check_mode="false", q="never")] == [real["id"]]


@pytest.mark.parametrize("source", ["recorded", "log"])
def test_check_mode_goes_by_the_task_and_not_by_its_run(machine, api, ansible, source):
    playbook = machine.write("modes.yml", CHECK_MODE_PLAYBOOK)
    runs = []
    for flags in ([], ["--check"]):
        if source == "recorded":
            runs.append(ansible.record(api, playbook, *flags))
        else:
            env = {"ANSIBLE_CHECK_MODE_MARKERS": "true", "ANSIBLE_CALLBACKS_ENABLED": "default"}
            output = ansible.run(None, playbook, *flags, env=env)
            runs += machine.json("import", "--url", api.url, "--name", "modes", machine.write("modes.log", output))
    assert_check_mode_goes_by_task(api, *runs)


def test_a_templated_check_mode_is_recorded_as_each_host_had_it(machine, daemon, each_ansible):
    run = each_ansible.record(daemon, machine.write("templated.yml", TEMPLATED_CHECK_MODE_PLAYBOOK))
    assert run["recap_check"] == "matches"
    real_changes = {(result["task"], result["host"]) for result in daemon.list("/results", status="changed")}
    assert real_changes == {("By host", "192.0.2.10"), ("Loop", "web-01")}

    export = machine.write("run.jsonl", machine.run("export", run["id"]).stdout)
    machine.run("import", "--db", "copy.db", export)
    assert len(machine.json("results", "--db", "copy.db", "--check-mode", "true")) == 4
    [predicted, *_] = daemon.list("/results", check_mode="true")
    assert ">check mode<" in page_html(daemon, f"/runs/{run['id']}/results/{predicted['number']}")
