"""ARA's command gets the same answers from playlog as from ARA's own server, and an import from either is the same."""

import json
import re
from collections import Counter

import pytest

from support import SAMPLES, ara
from support.api import Reply
from support.balancer import Server
from support.events import playbook_events

TIMES = {
    "created",
    "updated",
    "started",
    "ended",
    "duration",
    "duration_total",
    "duration_avg",
    "start",
    "end",
    "delta",
}
# Ansible makes these anew in each run.
VOLATILE = {"uuid", "report", "ansible_job_id", "results_file", "playbook_id"}
RELATIONS = {"id", "playbook", "play", "task", "host", "file", "delegated_to"}

LISTS = [
    "playbook list --long",
    "playbook list --status failed --order started --limit 2",
    "playbook list --label DEPLOY --name LEAS",
    "playbook list --path roll --ansible_version 2.19 --client_version 1.8 --python_version 3 --server_version 1.8",
    "playbook list --label run",
    "playbook metrics --long",
    "playbook metrics --aggregate controller",
    "play list --long --resolve --order id",
    "play list --name web --status completed --resolve",
    "task list --long --resolve --limit 500",
    "task list --status failed --action ASSERT --resolve",
    "task list --path roles/web --name e --status completed --resolve",
    "task list --with-warnings --resolve",
    "task list --with-exceptions --playbook 1 --resolve",
    "task list --without-exceptions --without-deprecations --playbook 1 --limit 500 --resolve",
    "task metrics --long --playbook 1",
    "task metrics --aggregate path --status failed",
    "host list --long --resolve",
    "host list --with-changed --without-failed --resolve",
    "host list --with-unreachable --resolve",
    "host list --latest --resolve",
    "host list --latest --with-changed --name 1 --resolve",
    "host metrics",
    "result list --long --resolve --limit 500",
    "result list --status failed --resolve --limit 500",
    "result list --ignore-errors --resolve",
    "result list --changed --status ok --resolve --limit 500",
    "result list --status unreachable --resolve",
    "record list --long --resolve",
    "record list --key ticket --resolve",
]


def plain(value, key=None):
    """An answer without its ids and times."""
    if isinstance(value, dict):
        return {name: plain(inner, name) for name, inner in value.items() if name not in TIMES | VOLATILE}
    if isinstance(value, list):
        return sorted((plain(inner, key) for inner in value), key=str) if key != "results" else [*map(plain, value)]
    if isinstance(value, int) and key in RELATIONS:
        return "an id"
    return re.sub(r"^\(\d+\) ", "", value) if isinstance(value, str) else value


def without_stated_differences(value):
    """docs/from-ara.md has these."""
    if isinstance(value, list):
        return [without_stated_differences(inner) for inner in value]
    if not isinstance(value, dict):
        return value
    value = {name: without_stated_differences(inner) for name, inner in value.items()}
    if "deprecations" in value and "action" in value:
        value["deprecations"] = [entry["msg"] for entry in value["deprecations"]]
    if "action" in value and value.get("path", "").endswith(("/free.yml", "/extra.yml")):
        value.update(exceptions=None, status=value["status"].replace("running", "completed"))
    value.pop("ansible_env", None)
    return value


def fields_of(value, path=""):
    if not isinstance(value, dict):
        return [f"{path} = {json.dumps(value, sort_keys=True)}"]
    return [field for name, inner in value.items() for field in fields_of(inner, f"{path}.{name}")]


def assert_same(theirs, ours, what):
    """Hosts run in no fixed order, so the rows are counted. A failure names the fields of the rows that differ."""
    theirs, ours = (
        Counter(frozenset(fields_of(without_stated_differences(plain(row)))) for row in rows) for rows in (theirs, ours)
    )
    for row in theirs - ours:
        nearest = max(ours, key=lambda other: len(other & row), default=frozenset())
        pytest.fail(f"{what}: ARA has {sorted(row - nearest)}, and playlog {sorted(nearest - row)}, in {sorted(row)}")
    assert not ours - theirs, what


@pytest.fixture
def real(shared_folders, machine):
    """The address of ARA's own server, which has the same playbooks as recorded.db."""
    ara.recorded_by_both(shared_folders, machine)
    return ara.start_server(machine)


@pytest.fixture
def ours(real, machine, db):
    machine.run("copy", "--from", "recorded.db", "--to", db)
    return machine.serve("--db", db).url + "/ara"


def test_lists_and_metrics_are_equal(machine, real, ours):
    theirs = ara.answers(machine, real, LISTS)
    answers = ara.answers(machine, ours, LISTS)
    assert [line for line in LISTS if not theirs[line]] == ["playbook list --label run"]
    for line in LISTS:
        assert_same(theirs[line], answers[line], line)


def test_each_object_is_shown_alike(machine, real, ours):
    def shown(server):
        api = ara.AraApi(server)
        lines = [f"playbook show {playbook['id']}" for playbook in api.list("playbooks")]
        lines += [f"play show {play['id']}" for play in api.list("plays")]
        lines += [f"host show {host['id']} --with-facts" for host in api.list("hosts", playbook=4)]
        lines += [f"record show {record['id']}" for record in api.list("records")]
        lines += [f"task show {task['id']}" for task in api.list("tasks", playbook=2)]
        lines += [f"result show {result['id']} --with-content" for result in api.list("results", status="failed")]
        return list(ara.answers(machine, server, lines).values())

    assert_same(shown(real), shown(ours), "show")


def test_the_forms_of_the_api_are_equal(machine, real):
    def forms(server, collection):
        api = ara.AraApi(server)
        # ARA keeps a label that no playbook has any longer.
        listed = [form for form in api.list(collection) if form.get("name") != "running"]
        # ARA finds no latest host whose name has a dot.
        ids = [id for form in listed if "." not in (id := str(form.get("id") or form["name"]))]
        return listed + [api.get(f"{collection}/{id}") for id in ids]

    ours = machine.serve("--db", "recorded.db").url + "/ara"
    for collection in ("labels", "playbooks", "plays", "tasks", "hosts", "latesthosts", "results", "files", "records"):
        assert_same(forms(real, collection), forms(ours, collection), collection)


def test_ordering_and_paging_are_alike(real, ours):
    def walk(server, collection, field, **query):
        api = ara.AraApi(server)
        page = api.get(collection, limit=3, **query)
        assert page["previous"] is None
        values = [form[field] for form in page["results"]]
        while page["next"]:
            assert page["next"].startswith(f"{server}/api/v1/{collection}?")
            page = api.get(page["next"].rpartition("/")[2])
            assert page["previous"]
            values += [form[field] for form in page["results"]]
        assert len(values) == page["count"]
        return values

    for collection, field, query in [
        ("playbooks", "path", {}),
        ("playbooks", "path", {"order": "ended", "status": ["completed", "failed"]}),
        ("tasks", "name", {"playbook": 2, "order": "started"}),
        ("tasks", "name", {"playbook_path": "ANNOT", "playbook_name": "rel", "handler": "False", "unknown": "1"}),
        ("hosts", "name", {"order": "-name"}),
        ("hosts", "ok", {"order": "-ok,name", "skipped__gt": 0}),
        ("files", "path", {"order": "path", "path": "ROLES"}),
        ("records", "key", {"order": "-key"}),
        ("latesthosts", "name", {"order": "name", "host__created_after": "2020-01-01T00:00:00"}),
        ("results", "status", {"host_name": "WEB-01", "task_name": "health", "ended_before": "2100-01-01T00:00:00Z"}),
    ]:
        assert walk(ours, collection, field, **query) == walk(real, collection, field, **query) != [], query

    for server in (real, ours):
        api = ara.AraApi(server)
        [balancer] = api.list("hosts", name="lb1")
        [result] = api.list("results", delegated_to=balancer["id"])
        for relation in ("task", "host", "play"):
            assert result in api.list("results", **{relation: result[relation]})
        assert api.list("results", task=result["task"], started_after=result["started"]) == [result]
        assert api.list("results", playbook=1, created_after="2100-01-01T00:00:00Z") == []
        durations = [form["duration"] for form in api.list("results", order="-duration")]
        assert durations == sorted(durations, reverse=True)
        assert api.get("latesthosts/lb2")["host"]["playbook"]["id"] == 4
        for collection, query in [
            ("results", {"status": "changed"}),
            ("plays", {"order": "name"}),
            ("plays", {"uuid": "x"}),
        ]:
            assert list(api.expect(400, "GET", collection, **query)) == list(query)


def test_a_recording_is_the_run_that_an_import_gives(machine, real):
    recorded = machine.serve("--db", "recorded.db")
    machine.run("import", ".ara/server/ansible.sqlite")
    imported = machine.serve()

    def parts(daemon, run):
        results = daemon.list(f"/runs/{run['id']}/results")
        fields = ("play_number", "task", "host", "status", "delegated_to", "item_count", "handler")
        summary = [run[name] for name in ("source", "status", "recap_check", "series_id", "task_count", "host_count")]
        return summary, sorted(run["labels"]), Counter(tuple(result[name] for name in fields) for result in results)

    for one, other in zip(recorded.list("/runs"), imported.list("/runs"), strict=True):
        assert parts(recorded, one) == parts(imported, other)
        assert (one["source"], one["recap_check"]) == ("ara", "matches")
    assert recorded.get("/runs/1")["counts"]["rescued"] == 1
    assert [failure["host"] for failure in recorded.list("/failures", series="*rolling*")] == ["2001:db8::10"]
    assert recorded.list("/results", q="lock held")
    assert recorded.list("/changes")
    assert recorded.get("/hosts/web-01")["facts"]["ansible_system"] == "Linux"
    assert "lb1" not in [host["name"] for host in recorded.list("/hosts")]

    theirs = ara.answers(machine, real, LISTS[:1] + LISTS[7:10] + LISTS[17:18])
    for line, answer in ara.answers(machine, imported.url + "/ara", list(theirs)).items():
        assert_same(theirs[line], answer, line)


def test_importing_a_server_gives_the_runs_of_its_file_and_goes_on_after_a_failure(shared_folders, machine):
    ara.recorded_by_both(shared_folders, machine)
    login = {"ARA_API_USERNAME": "ops", "ARA_API_PASSWORD": "p@ss: word"}
    real = ara.AraApi(ara.start_server(machine, *login.values())).api
    requests = []
    broken = {"playbook=3": Reply(500, {}, b"<h1>Server Error</h1>"), "playbook=4": None}

    def forward(method, path, body, headers):
        requests.append(path)
        for part, reply in broken.items():
            if f"results?{part}" in path:
                return reply
        return real.request(method, path, headers={"Authorization": headers.get("authorization", "")}, root="")

    with Server(forward) as proxy:
        assert "ARA_API_PASSWORD" in machine.run("import", "--ara", proxy.url, status=1).stderr
        stopped = machine.run("import", "--ara", proxy.url, env=login, status=1)
        assert "playbooks/3.html: " in stopped.stderr and "500" in stopped.stderr
        assert "playbooks/4.html; run the same command again" in stopped.stderr

        broken.clear()
        requests.clear()
        runs = machine.json("import", "--ara", proxy.url + "/api/v1/", env=login)
        assert [run["outcome"] for run in runs] == ["unchanged", "unchanged", "created", "created"]
        assert not [path for path in requests if "playbook=1" in path or "playbook=2" in path]

        machine.run("import", ".ara/server/ansible.sqlite", "--db", "from-file.db")
        from_server = machine.serve()
        from_file = machine.serve("--db", "from-file.db")
        for one, other in zip(from_server.list("/runs"), from_file.list("/runs"), strict=True):
            one, other = from_server.everything(one), from_file.everything(other)
            for parts in (one, other):
                parts["run"][0].update(uuid=None, origin=None)
            assert one == other
        assert {run["outcome"] for run in machine.json("import", ".ara/server/ansible.sqlite")} == {"unchanged"}

        machine.run("delete", "2")
        requests.clear()
        assert "1 deleted run" in machine.run("import", "--ara", proxy.url, env=login).stderr
        assert all(path.startswith("/api/v1/playbooks?") for path in requests if path != "/api/")


def test_a_failed_playbook_whose_failures_ara_lost_is_no_success(machine):
    real = ara.AraApi(ara.start_server(machine))
    real.post("results", **real.begin(), status="ok")
    real.patch("playbooks", 1, status="failed")
    [run] = machine.json("import", ".ara/server/ansible.sqlite")
    assert (run["status"], "none of its failures arrived" in run["error"]) == ("aborted", True)


def test_an_import_pages_past_playbooks_that_are_pruned_meanwhile_and_completes_a_running_one(machine, daemon):
    """A daemon's own /ara stands in for a large server."""
    source = ara.AraApi(daemon.url + "/ara")
    for number in range(105):
        source.post("playbooks", ansible_version="2.19.0", path=f"/{number}.yml", status="completed")
    running = source.begin()
    pruned = []

    def forward(method, path, body, headers):
        if "playbooks?" in path and "offset=0" not in path and not pruned:
            pruned.extend(source.expect(204, "DELETE", f"playbooks/{id}") for id in (1, 2, 3))
        if "plays?playbook=105" in path:
            source.expect(204, "DELETE", "playbooks/105")
        # The import would refuse a server that says it is playlog.
        return daemon.request(method, "/api/v1/" if path == "/api/" else path, root="/ara")

    with Server(forward) as proxy:
        runs = machine.json("import", "--ara", proxy.url, "--db", "copy.db", status=1)
        assert [run["playbook"] for run in runs] == [f"/{number}.yml" for number in range(104)] + ["/srv/site.yml"]
        source.finish(running)
        last = machine.json("import", "--ara", proxy.url, "--db", "copy.db")[-1]
    assert (runs[-1]["status"], last["status"], last["outcome"]) == ("incomplete", "succeeded", "updated")


def test_the_command_works_on_runs_of_every_source(machine, api, db):
    machine.run("import", "--db", db, SAMPLES / "structured/runner.jsonl", SAMPLES / "structured/zuul.json")
    machine.run("import", "--db", db, "-", stdin=b"PLAY [a] ***\nTASK [b] ***\nok: [c]\n[WARNING]: odd\n")
    events = playbook_events({"Ping": {"web1": "changed", "web2": "rescued"}}, name="nul \0", labels=["x"])
    events.insert(2, {"type": "record", "key": "restarts", "host": "web1", "value": {"nginx": 2}})
    own = api.add(events)
    server = api.url + "/ara"
    client = ara.AraApi(server)

    lines = [f"{noun} list --long --resolve" for noun in ("play", "task", "host", "result", "record")]
    lines += ["playbook list", "playbook list --long"]
    lines += [f"playbook metrics --aggregate {field}" for field in ("path", "ansible_version", "controller")]
    lines += [f"task metrics --aggregate {field}" for field in ("path", "action", "name")] + ["host metrics"]
    for noun in ("playbook", "play", "task", "host", "result", "record"):
        first_of_each = {form.get("playbook", form["id"]): form["id"] for form in client.list(f"{noun}s")}
        lines += [f"{noun} show {id}" for id in first_of_each.values()]
    assert all(ara.answers(machine, server, lines).values())

    assert client.get("results", limit=1)["count"] == len(api.list("/results"))
    assert [form["status"] for form in client.list("results", playbook=own["id"])] == ["failed", "changed"]
    assert [(form["key"], form["type"]) for form in client.list("records")] == [("web1/restarts", "dict")]
    assert "odd" in client.list("tasks", name="b", warnings_count__gt=0)[0]["warnings"]
    assert [(form["path"], form["duration"]) for form in client.list("playbooks", status="expired")] == [("", None)]
