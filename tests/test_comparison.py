"""A comparison finds edits to what a run read, claims no difference that it cannot show, and names what it left out."""

import pytest

from support.events import playbook_events, recap_event
from support.secrets import encrypt

PLAYBOOK = """\
- hosts: web-01
  gather_facts: false
  vars_files: [settings.yml, vault.yml]
  roles: [app]
"""
PROJECT = {
    "app.yml": PLAYBOOK,
    "settings.yml": "greeting: hello\ndb_password: first-password\n",
    "group_vars/web.yml": "workers: 2\n",
    "roles/app/defaults/main.yml": "port: 80\n",
    "roles/app/templates/app.j2": "{# first #}{{ port }}\n",
    "roles/app/handlers/main.yml": "- name: restart\n  debug: {msg: restarted}\n",
    "roles/app/tasks/main.yml": """\
- template: {src: app.j2, dest: "{{ playbook_dir }}/out"}
  changed_when: false
- debug: {msg: notifying}
  changed_when: lookup('env', 'NOTIFY') == 'yes'
  notify: restart
""",
}
EDITS = {
    "settings.yml": "greeting: hi\ndb_password: first-password\n",
    "group_vars/web.yml": "workers: 4\n",
    "host_vars/web-01.yml": "canary: true\n",
    "roles/app/defaults/main.yml": "port: 81\n",
    "roles/app/templates/app.j2": "{# second #}{{ port }}\n",
}
RECORDED_ALL = {"arguments": {}, "unrecorded_files": {"items": []}}


def write_files(ansible, content_by_name):
    for name, content in content_by_name.items():
        ansible.machine.write(ansible.folder / name, content)


def file_changes(diff):
    return {file["path"]: file["change"] for file in diff["files"]}


def gaps(diff):
    return {gap["subject"]: gap["reason"] for gap in diff["not_compared"]}


def add_run(api, plays=None, files=None, **metadata):
    """Adds the next run of one series. `plays` is a list of names, each with tasks as `playbook_events` takes them."""
    at = f"2024-05-01T09:{len(api.list('/runs')):02}:00Z"
    events = [{"type": "run_start", "at": at, "name": "nightly", "playbook": "/srv/site.yml", **metadata}]
    task_number = 0
    for play_number, (play, tasks) in enumerate(plays or [("Web", {"Ping": {"a": "ok"}})], 1):
        events.append({"type": "play_start", "name": play})
        for task, status_by_host in tasks.items():
            task_number += 1
            events.append({"type": "task_start", "play": play_number, "name": task})
            for host, status in status_by_host.items():
                events.append({"type": "result", "task": task_number, "host": host, "status": status})
    for path, content in (files or {}).items():
        events.append({"type": "file", "path": f"/srv/{path}", "content": content})
    return api.add([*events, recap_event(events), {"type": "run_end", "ending": "finished", "at": at}])


def test_edits_are_found_and_the_rest_is_named(ansible, machine, api):
    def record(**options):
        ansible.record(api, "app.yml", *vault_options, **options)
        return api.get("/runs/last/diff") if len(api.list("/runs")) > 1 else None

    write_files(ansible, PROJECT)
    vault_options = encrypt(ansible, {"vault.yml": "a: first-vaulted"})
    record()

    write_files(ansible, EDITS)
    diff = record(env={"NOTIFY": "yes"})
    assert file_changes(diff) == dict.fromkeys(EDITS, "changed") | {"host_vars/web-01.yml": "added"}
    assert gaps(diff) == {
        "vault.yml": "vaulted",
        "inventory.yml": "inventory",
        "roles/app/handlers/main.yml": "one_run",
        "settings.yml": "masked",
    }
    assert "-workers: 2\n  +workers: 4" in machine.run("diff", "last", "--url", api.url).stdout

    write_files(ansible, {"settings.yml": "greeting: hi\ndb_password: second-password\n"})
    diff = record(env={"NOTIFY": "yes"})
    assert file_changes(diff) == {}
    printed = machine.run("diff", "last", "--url", api.url).stdout
    page = api.request("GET", "/runs/3/diff", root="").body.decode()
    for text in (printed, page):
        assert "Not compared" in text
        assert "it is vaulted" in text
        assert "parts of it are masked" in text


def test_no_differences_is_said_plainly_only_if_nothing_was_left_out(machine, api):
    for _ in range(2):
        add_run(api, files={"site.yml": "a"}, **RECORDED_ALL)
    add_run(api, files={"site.yml": "a"}, **RECORDED_ALL | {"arguments": {"extra_vars": "(withheld)"}})
    add_run(api, files={"site.yml": "a"}, **RECORDED_ALL | {"arguments": {"extra_vars": "(withheld)"}})

    assert machine.run("diff", 2, "--url", api.url).stdout.endswith("\nNo differences: 1 result the same.\n")
    printed = machine.run("diff", 4, "--url", api.url).stdout
    assert "Not compared\n  Extra vars: they are not recorded" in printed
    assert printed.endswith("\nNo differences in what was compared: 1 result the same.\n")
    pages = [api.request("GET", f"/runs/{run}/diff", root="").body.decode() for run in (2, 4)]
    assert [("No differences." in page, "which may differ" in page) for page in pages] == [(True, False), (True, True)]


def test_a_run_without_some_kind_of_file_says_why(api):
    files = {"site.yml": "a", "group_vars/all.yml": "b"}
    add_run(api, files=files, **RECORDED_ALL)
    add_run(api, source="log", git_dirty=True)
    add_run(api, arguments={})
    add_run(api, files={"site.yml": "a"}, arguments={})
    many = [{"path": f"/srv/{number}.yml", "reason": "a later word"} for number in range(60)]
    add_run(api, files=files, arguments={}, unrecorded_files={"items": many, "omitted": 5})
    log, files_off, older, limited = (api.get(f"/runs/{run}/diff", against=1) for run in (2, 3, 4, 5))

    assert gaps(log) == {
        "Playbooks, vars files and templates": "no_files",
        "Options and extra vars": "no_arguments",
        "Uncommitted changes": "git_dirty",
    }
    assert "run 2 was imported" in log["not_compared"][0]["explanation"]
    assert ["record_files is off" in gap["explanation"] for gap in files_off["not_compared"]] == [True]
    assert gaps(older) == {"Vars files and templates": "no_vars_files", "group_vars/all.yml": "one_run"}
    assert (len(gaps(limited)), gaps(limited)["15 more files"]) == (51, "unnamed")
    assert [diff["files"] for diff in (log, files_off, older, limited)] == [[]] * 4


def test_a_file_is_added_or_gone_only_if_an_edit_shows_it(api):
    role = {"roles/web/tasks/main.yml": "w"}
    before = {"site.yml": "roles: [web]\ninclude_tasks: old.yml", "old.yml": "a", "conditional.yml": "c"}
    after = {
        "site.yml": "roles: [web, cache]\ninclude_tasks: tasks/new.yml",
        "tasks/new.yml": "b",
        "roles/cache/tasks/main.yml": "d",
        "roles/web/handlers/main.yml": "e",
        "host_vars/b.yml": "f",
    }
    add_run(api, files=role | before, **RECORDED_ALL)
    add_run(api, [("Web", {"Ping": {"a": "ok", "b": "ok"}})], files=role | after, **RECORDED_ALL)

    diff = api.get("/runs/2/diff")
    assert file_changes(diff) == {
        "site.yml": "changed",
        "old.yml": "gone",
        "tasks/new.yml": "added",
        "roles/cache/tasks/main.yml": "added",
    }
    assert gaps(diff) == dict.fromkeys(["conditional.yml", "host_vars/b.yml", "roles/web/handlers/main.yml"], "one_run")


def test_a_removed_last_task_is_found_though_a_later_play_was_unreachable(ansible, machine, daemon):
    def playbook(*names):
        tasks = "".join(f"    - name: {name}\n      debug: {{msg: hello}}\n" for name in names)
        return f"- hosts: web-01\n  gather_facts: false\n  tasks:\n{tasks}- hosts: db\n"

    for names in (["Kept", "Removed"], ["Kept"]):
        machine.write(ansible.folder / "two.yml", playbook(*names))
        ansible.record(daemon, "two.yml", status=4)
    diff = daemon.get("/runs/2/diff", against=1)
    assert ([task["task"] for task in diff["tasks_gone"]], diff["not_reached"]) == (["Removed"], 0)
    assert [task["task"] for task in daemon.get("/runs/1/diff", against=2)["tasks_added"]] == ["Removed"]


A_OK = {"a": "ok"}
B_OK = {"b": "ok"}
STOPPED_RUNS = {
    "the same host is lost in a new task": (
        [("Web", {"Kept": A_OK, "Removed": A_OK}), ("Db", {"Late": A_OK})],
        [("Web", {"Kept": A_OK}), ("Db", {"New": {"a": "unreachable"}})],
        (["Removed"], 1),
    ),
    "the plays have one name": (
        [("all", {"Kept": A_OK, "Removed": A_OK}), ("all", {"Ping": A_OK | B_OK, "Late": A_OK})],
        [("all", {"Kept": A_OK}), ("all", {"Ping": {"a": "unreachable", "b": "unreachable"}})],
        (["Removed"], 1),
    ),
    "a whole play was removed": (
        [("Web", {"Kept": A_OK}), ("Old", {"Removed": A_OK}), ("Db", {"Ping": B_OK}), ("End", {"Late": A_OK})],
        [("Web", {"Kept": A_OK}), ("Db", {"Ping": {"b": "unreachable"}})],
        (["Removed"], 1),
    ),
    "the play itself stopped": (
        [("Web", {"Kept": A_OK | B_OK, "Late": A_OK | B_OK})],
        [("Web", {"Kept": {"a": "ok", "b": "failed"}})],
        ([], 2),
    ),
    "a serial batch stopped": (
        [("Web", {"Kept": A_OK, "Late": A_OK}), ("Web", {"Kept": B_OK, "Late": B_OK})],
        [("Web", {"Kept": {"a": "failed"}})],
        ([], 3),
    ),
}


@pytest.mark.parametrize(("before", "after", "expected"), STOPPED_RUNS.values(), ids=STOPPED_RUNS)
def test_a_stop_excuses_only_the_tasks_that_lay_ahead(api, before, after, expected):
    add_run(api, before)
    add_run(api, after)
    diff = api.get("/runs/2/diff")
    assert ([task["task"] for task in diff["tasks_gone"]], diff["not_reached"]) == expected
    assert "not_reached" in gaps(diff).values()


NARROWINGS = [
    {"arguments": {"start_at_task": "Ping"}},
    {"arguments": {"step": True}},
    {"tags": ["config"]},
    {"skip_tags": ["slow"]},
]


def test_a_narrowed_run_or_one_on_no_host_is_never_the_baseline_of_a_full_run(machine, api):
    add_run(api)
    for number in range(56):
        add_run(api, **NARROWINGS[number % len(NARROWINGS)])
    api.add(playbook_events({}, "2024-05-01T09:56:30Z", name="nightly"))
    full = add_run(api)
    assert api.get("/runs/last/diff")["against"]["id"] == 1

    add_run(api, tags=["config"])
    assert api.get("/runs/last/diff")["against"]["id"] == full["id"]
    assert api.get("/runs/8/diff")["against"]["id"] == 4

    api.request("DELETE", "/runs/1")
    refusal = machine.run("diff", full["id"], "--url", api.url, status=1).stderr
    assert "was narrowed by tags, --start-at-task or --step" in refusal
    assert "name a second run" in refusal
    assert "was narrowed" in api.request("GET", f"/runs/{full['id']}/diff", root="").body.decode()
