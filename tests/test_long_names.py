"""Names past their limits, from every source and on every page."""

import html
import json
import random
import re
import urllib.parse

from support.events import lines, playbook_events

MAX_HOST_BYTES = 512
MAX_NAME_BYTES = 2048
MAX_PAGE_BYTES = 290_000
CUT_MARK = re.compile(r"…[0-9a-f]{8}$")
LINK = re.compile(r'<a [^>]*href="([^"#]+)')
# Matches a number or a UUID that is a whole segment of a path.
ID_IN_PATH = re.compile(r"/[0-9a-f-]+(?=/|$)")
RUN_FIELDS = """name playbook inventory host_limit controller user repository git_remote git_commit git_branch origin
    environment actor job_template ansible_version"""


def long_name(ending, size=6000):
    """Names of one size differ only at their end. PostgreSQL cannot compress them to fit in an index."""
    return "é" + random.Random(1).randbytes(size // 2).hex() + ending


def events_with(name, status):
    """A run in which every name is `name(ending)`, with two tasks and two hosts."""
    result = {"status": status, "delegated_to": name("delegate"), "payload": {"msg": "broken"}}
    tasks = {name("first"): {name("a"): result}, name("second"): {name("b"): result}}
    metadata = {field: name(field) for field in RUN_FIELDS.split()}
    events = playbook_events(tasks, labels=[name("x"), name("y")], tags=[name("tag")], **metadata)
    for event in events:
        if event["type"] == "play_start":
            event.update(name=name("play"), host_pattern=name("pattern"))
        if event["type"] == "task_start":
            event.update(role=name("role"), action=name("action"), path=name("path"), line=1, tags=[name("tag")])
    events[2:2] = [
        {"type": "file", "path": name("path"), "content": "- hosts: all\n"},
        {"type": "record", "key": name("key"), "host": name("a"), "value": 1},
        {"type": "notice", "level": name("level"), "text": "Careful"},
    ]
    return events


def is_cut(name, limit):
    return limit - 4 < len(name.encode()) <= limit and CUT_MARK.search(name)


def visit_every_page(api):
    """Follows every link from the first page. Of the links that differ only in their values, it follows one."""
    waiting = ["/", "/search?q=broken", "/runs/2/diff", "/runs/2/results/1", "/runs/2"]
    seen = set()
    while waiting:
        address = waiting.pop()
        reply = api.request("GET", address, root="")
        assert reply.status == 200, (address[:200], reply.body[-500:])
        if "html" not in reply.headers["Content-Type"] or address.startswith("/api/"):
            continue
        assert len(reply.body) <= MAX_PAGE_BYTES, address[:200]
        for link in LINK.findall(reply.body.decode()):
            target = urllib.parse.urlsplit(urllib.parse.urljoin(address, html.unescape(link)))
            form = (ID_IN_PATH.sub("/N", target.path), *urllib.parse.parse_qs(target.query))
            if not target.netloc and form not in seen:
                seen.add(form)
                waiting.append(target.geturl())
    assert {("/runs/N/results/N",), ("/runs/N/grid",), ("/failures",)} <= seen


def use_every_route_and_command(machine, api):
    for template, methods in api.get("/openapi.json")["paths"].items():
        address = template.replace("{run}", "2").replace("{number}", "1")
        if "get" in methods and "{" not in address and "stream" not in address:
            reply = api.request("GET", address, root="", **({"q": "broken"} if "search" in address else {}))
            assert reply.status < 500, (address, reply.body)
    for command in (["runs"], ["show", 2], ["failing"], ["results"], ["diff", 2], ["export", 2, "--format", "junit"]):
        machine.run(*command, "--url", api.url)


def test_long_names_are_cut_stay_distinct_and_show_everywhere(machine, api):
    api.add(events_with(long_name, "ok"))
    run = api.add(events_with(long_name, "failed"))
    assert (run["status"], run["recap_check"]) == ("failed", "matches")
    assert is_cut(run["name"], MAX_NAME_BYTES)
    assert [bool(is_cut(label, MAX_HOST_BYTES)) for label in run["labels"]] == [True, True]
    assert run["host_limit"] == long_name("host_limit")

    first, second = api.list("/runs/2/results")
    assert first["task"] != second["task"]
    assert first["host"] != second["host"]
    assert all(is_cut(first[field], MAX_NAME_BYTES) for field in ("task", "play", "role", "action", "path"))
    assert all(is_cut(first[field], MAX_HOST_BYTES) for field in ("host", "delegated_to"))
    assert [found["run_id"] for found in api.list("/results", task=first["task"])] == [2, 1]
    visit_every_page(api)
    use_every_route_and_command(machine, api)

    machine.run("import", "-", "--db", "other.db", stdin=machine.run("export", 2, "--url", api.url).stdout.encode())
    assert [result["task"] for result in machine.json("results", 1, "--db", "other.db")] == [
        first["task"],
        second["task"],
    ]
    assert len(api.list("/failures")) == 2
    api.add(events_with(long_name, "ok"))
    assert api.list("/failures") == []


def test_a_name_is_masked_before_it_is_cut(daemon):
    def name_with(password):
        return f"{'x' * (MAX_NAME_BYTES - 40)} https://ops:{password * 20}@example.invalid/ {'y' * 100}"

    runs = [daemon.add(playbook_events({name_with(password): {"web1": "ok"}})) for password in ("hunter2", "other")]
    first, second = (daemon.result(run)["task"] for run in runs)
    assert "hunter2" not in first
    assert first == second


def test_a_long_name_is_cut_alike_from_the_callback_and_from_files(machine, daemon, ansible):
    name = long_name("task", size=400_000)
    play = {"hosts": "web-01", "gather_facts": False, "tasks": [{"name": name, "debug": {"msg": "hello"}}]}
    machine.write("deploy/long.yml", json.dumps([play]))
    recorded = ansible.record(daemon, "long.yml")
    log = recorded["output"].replace("playlog: recording", "")
    events = playbook_events({name: {"web1": "ok"}}, uuid="7b0e4a52-0d0c-4f5e-9d5b-3a1c2f6e8a90")
    machine.run(
        "import", "--url", daemon.url, machine.write("long.log", log), machine.write("long.jsonl", lines(events))
    )

    results = daemon.list("/results")
    assert len(results) == 3
    [task] = {result["task"] for result in results}
    assert is_cut(task, MAX_NAME_BYTES)
    assert daemon.request("GET", "/runs/1/results/1", root="").status == 200


def test_names_that_were_stored_whole_still_show_and_are_copied_whole(machine, api, db, sql):
    for status in ("ok", "failed"):
        api.add(events_with(lambda ending: ending, status))

    def padding(size):
        return f"repeat('0', {size})" if db.startswith("postgres") else f"hex(zeroblob({size // 2}))"

    # The task's name is longer than SQLite allows for a LIKE pattern, and the others than a filter's value.
    sql(f"UPDATE task_kinds SET name = name || {padding(52_000)}, role = role || {padding(5000)}")
    sql(f"UPDATE failures SET task_name = task_name || {padding(52_000)}")
    sql(f"UPDATE plays SET name = name || {padding(5000)}")
    sql(f"UPDATE results SET delegated_to = delegated_to || {padding(5000)}")

    whole = "first" + "0" * 52_000
    assert api.list("/runs/2/results")[0]["task"] == whole
    visit_every_page(api)
    use_every_route_and_command(machine, api)
    machine.run("copy", "--from", db, "--to", "other.db")
    assert machine.json("results", 2, "--db", "other.db")[0]["task"] == whole


def test_a_failure_stays_open_while_its_task_with_a_cut_name_is_in_the_source(daemon):
    name = long_name("task")

    def add_run(tasks, source):
        events = playbook_events(tasks, playbook="/srv/site.yml")
        for event in events:
            if event["type"] == "task_start":
                event.update(path="/srv/site.yml", line=len(event["name"]))
        daemon.add([events[0], {"type": "file", "path": "/srv/site.yml", "content": source}, *events[1:]])

    add_run({"Ping": {"web1": "ok"}, name: {"web1": "failed"}}, f"- name: {name}")
    add_run({"Ping": {"web1": "ok"}}, f"# Edited\n- name: {name}")
    assert len(daemon.list("/failures")) == 1
    add_run({"Ping": {"web1": "ok"}}, "- name: Ping")
    assert daemon.list("/failures") == []
