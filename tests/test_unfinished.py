"""Who a run left behind, however it stopped, and the command that runs it again on exactly those hosts."""

import json
import os
import signal

import pytest

from support import eventually
from support.events import lines, playbook_events

PLAYBOOK = """
- hosts: web
  connection: local
  gather_facts: false
  serial: "{{ batch | default(0) }}"
  max_fail_percentage: "{{ percent | default(100) }}"
  tasks:
    - name: First
      debug:
    - name: Fatal
      assert: {that: inventory_hostname != fatal | default('')}
      any_errors_fatal: true
    - name: Once
      assert: {that: once is not defined}
      run_once: true
    - block:
        - name: Rescued
          assert: {that: inventory_hostname != 'b'}
          any_errors_fatal: true
          when: percent is not defined
      rescue:
        - debug:
    - name: Wait
      pause: {seconds: 120}
      when: wait is defined
    - name: Last
      assert: {that: inventory_hostname != broken | default('')}
- name: Second play
  hosts: "{{ later | default('db') }}"
  connection: local
  gather_facts: false
  tasks:
    - debug:
"""
INVENTORY = "[web]\na\nb\nc\n[db]\nd\n[fleet:children]\nweb\n"
ARGUMENTS = ["-i", "hosts.ini", "play.yml"]


@pytest.fixture
def files(machine):
    machine.write("deploy/play.yml", PLAYBOOK)
    machine.write("deploy/hosts.ini", INVENTORY)


def outcomes(api, run):
    return " ".join(f"{row['name']}:{row['outcome']}" for row in api.list(f"/runs/{run['id']}/unfinished"))


def reasons(api, run):
    return [caveat["reason"] for caveat in api.get(f"/runs/{run['id']}/unfinished").get("caveats", [])]


def test_each_way_of_halting_is_told_from_a_failure_that_halts_nothing(machine, each_ansible, daemon, files):
    for variables, expected in {
        "broken=a": "a:failed",
        "broken=b batch=2 percent=49": "b:failed a:interrupted c:not_started d:not_started",
        "fatal=c batch=2": "c:failed d:not_started",
    }.items():
        run = each_ansible.record(daemon, *ARGUMENTS, "-e", variables, status=2)
        assert (outcomes(daemon, run), reasons(daemon, run)) == (expected, []), (variables, run["output"])
        # Ansible's own output agrees on whether the playbook went on.
        assert ("Second play" in run["output"]) == ("d:" not in expected), variables
    assert [host["name"] for host in daemon.list("/hosts", group="fleet")] == ["a", "b", "c"]

    # In the last play, no later one shows the halt.
    machine.write("deploy/play.yml", PLAYBOOK.partition("- name: Second play")[0])
    for variables in ("broken=a percent=0", "fatal=a", "once=1"):
        run = each_ansible.record(daemon, *ARGUMENTS, "-e", variables, status=2)
        assert outcomes(daemon, run) == "a:failed b:interrupted c:interrupted", variables


def test_a_play_whose_hosts_cannot_be_known_is_named_and_ansible_prints_nothing_of_it(ansible, daemon, files):
    run = ansible.record(daemon, *ARGUMENTS, "-e", "fatal=c batch=2 later=made_by_a_task", status=2)
    assert "made_by_a_task" not in run["output"]
    assert (outcomes(daemon, run), reasons(daemon, run)) == ("c:failed", ["in_doubt", "unknown_plays"])
    assert [group["last_run_id"] for group in daemon.list("/rollout")] == [None]


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_stopped_names_the_hosts_that_were_waiting(machine, ansible, daemon, files, stop):
    process = ansible.start(daemon.url, *ARGUMENTS, "-e", "wait=1 batch=2")
    eventually(lambda: daemon.list("/tasks", task="Wait"))
    assert reasons(daemon, {"id": 1}) == ["running"]
    os.killpg(process.pid, stop)
    process.wait()

    if stop == signal.SIGTERM:
        eventually(lambda: daemon.get("/runs/1")["status"] == "aborted")
        assert outcomes(daemon, {"id": 1}) == "a:interrupted b:interrupted c:not_started d:not_started"
        return
    machine.run("import", machine.spool, "--db", "killed.db")
    imported = machine.serve("--db", "killed.db")
    assert outcomes(imported, {"id": 1}) == "a:interrupted b:interrupted c:not_started"
    assert reasons(imported, {"id": 1}) == ["not_started_unknown"]


def test_a_log_names_the_hosts_that_it_leaves_in_doubt(machine, ansible, daemon, files):
    output = ansible.run(
        None, *ARGUMENTS, "-e", "fatal=a batch=2", status=2, env={"ANSIBLE_CALLBACKS_ENABLED": "default"}
    )
    [run] = machine.json("import", machine.write("job.log", output))
    assert (outcomes(daemon, run), reasons(daemon, run)) == ("a:failed", ["in_doubt", "not_started_unknown"])
    assert "or not reached, 1 host more: b" in machine.run("show", run["id"]).stdout
    assert machine.run("retry", run["id"], "--hosts").stdout == "a\n"


def test_the_retry_reaches_exactly_its_hosts_whatever_their_names(machine, each_ansible, daemon):
    broken = ["it's $(touch bad)", "a,b", "!x", "@file", "web*", "2001:db8::1", "-dash"]
    inventory = {
        "all": {"hosts": dict.fromkeys([*broken, "web1", "a", "b", "x"]), "vars": {"ansible_connection": "local"}}
    }
    machine.write("deploy/odd names.json", json.dumps(inventory))
    machine.write("deploy/broken.json", json.dumps({"broken": broken}))
    tasks = [{"assert": {"that": "inventory_hostname not in broken"}, "tags": "one"}, {"fail": None, "tags": "two"}]
    machine.write("deploy/my play.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    arguments = [
        "-i",
        "odd names.json",
        "my play.yml",
        "-e",
        "@broken.json",
        "-e",
        "version=1 db_password=hunter2hunter2",
        "-t",
        "one",
    ]
    env = {"PLAYLOG_NAME": "it's\nnightly", "PLAYLOG_RECORD_VARS": "version, db_password"}
    first = each_ansible.record(daemon, *arguments, env=env, status=2)

    command = machine.run("retry", "last").stdout
    assert "hunter2" not in command + json.dumps(first)
    assert "again with -e: db_password." in command
    each_ansible.shell(daemon.url, command, cwd=machine.home, status=2)
    each_ansible.shell(daemon.url, "playlog retry 1 --hosts > hosts.txt")
    each_ansible.record(daemon, *arguments, "--limit", "@hosts.txt", status=2)

    for run_id in (2, 3):
        assert sorted(host["name"] for host in daemon.list(f"/runs/{run_id}/hosts")) == sorted(broken)
    again = daemon.get("/runs/2")
    assert (again["series_id"], again["tags"], again["variables"]["version"]) == (first["series_id"], ["one"], "1")
    assert not (each_ansible.folder / "bad").exists()


def test_a_job_is_retried_from_a_checkout_and_many_hosts_go_into_a_file(machine, daemon):
    hosts = {f"web-{number:04}.example.org": "failed" for number in range(1200)}
    paths = {
        "repository": "/builds/7",
        "working_directory": "/builds/7/ansible",
        "playbook": "/builds/7/ansible/site.yml",
    }
    arguments = {"inventory": ["/builds/7/inventories/prod"], "become": True, "forks": 5, "extra_vars": "(withheld)"}
    run = daemon.add(playbook_events({"Ping": hosts}, ci_url="https://ci.example.org/7", arguments=arguments, **paths))
    retry = daemon.get("/runs/1/retry")
    assert retry["command"].split(" &&\n") == [
        "cd ./ansible",
        f"playlog retry {run['uuid']} --hosts > retry-1.txt",
        "ansible-playbook --inventory ../inventories/prod --become --limit @retry-1.txt site.yml",
    ]
    assert any("names were not recorded" in note for note in retry["notes"])
    assert machine.run("retry", 1, "--hosts").stdout.split() == list(hosts)


def test_a_variable_that_differs_by_host_splits_the_rollout(machine, ansible, daemon, files):
    machine.write(
        "deploy/hosts.ini", INVENTORY.replace("b\nc", "b version=2\nc") + "[all:vars]\nversion=1\nregion=eu\n"
    )
    run = ansible.record(daemon, *ARGUMENTS, "--limit", "web", env={"PLAYLOG_RECORD_VARS": "version region absent"})
    assert (run["variables"], run["varying_variables"]) == ({"region": "eu"}, ["version"])
    groups = [(group["variables"]["version"], group["hosts"]) for group in daemon.list("/rollout")]
    assert groups == [(1, ["a", "c"]), (2, ["b"])]

    machine.run("copy", "--to", "copy.db", "--from", machine.home / ".local/share/playlog/playlog.db")
    assert machine.serve("--db", "copy.db").list("/rollout") == daemon.list("/rollout")


def test_a_host_gets_no_variable_that_it_lacks_and_no_lookup_runs_again(machine, each_ansible, daemon):
    play = {"hosts": "all", "gather_facts": False, "tasks": [{"debug": {"msg": "hello"}}]}
    play["vars"] = {
        "version": "{{ lookup('env', 'VERSION') }}",
        "described": "v{{ piped }}",
        "piped": f"{{{{ lookup('pipe', 'touch {machine.home}/ran') }}}}",
    }
    machine.write("deploy/play.yml", json.dumps([play]))
    machine.write("deploy/two.ini", "a canary=yes\nb\n")
    env = {"PLAYLOG_RECORD_VARS": "version described canary", "VERSION": "v7"}
    run = each_ansible.record(daemon, "-i", "two.ini", "play.yml", env=env)

    shared = {"version": "v7", "described": "(from a lookup)"}
    assert (run["variables"], run["varying_variables"]) == (shared | {"canary": "yes"}, ["canary"])
    groups = [(group["hosts"], group["variables"]) for group in daemon.list("/rollout")]
    assert groups == [(["a"], shared | {"canary": "yes"}), (["b"], shared)]
    assert not (machine.home / "ran").exists()
    assert machine.run("retry", run["id"], "--hosts", status=1).stdout == ""


def test_a_rollout_knows_hosts_that_tags_changed_or_that_had_no_task_and_what_retention_took(machine, api, db):
    def add(day, hosts, **metadata):
        events = playbook_events({"Do": hosts}, f"2024-05-0{day}T09:00:00Z", name="site", inventory="/a", **metadata)
        selection = {"type": "selection", "host_sets": [{"names": [*hosts, "idle"]}], "is_final": True}
        return api.add([*events[:2], selection, *events[2:]])

    add(1, {"a": "ok", "b": "ok"}, git_commit="old")
    add(2, {"a": "ok", "b": "ok"}, git_commit="old")
    add(3, {"a": "changed", "b": "ok"}, git_commit="new", tags=["app"])
    [group] = api.list("/rollout")
    assert (group["git_commit"], group["hosts"], group["unsettled_hosts"]) == ("old", ["a", "b"], ["a"])

    assert api.request("DELETE", "/runs/3").status == 204
    overdue = api.get("/overdue", series="site")
    assert ([host["name"] for host in overdue["items"]], overdue.get("caveats")) == (["idle"], None)
    machine.run("prune", "--runs-per-series", 1, "--db", db)
    assert [caveat["reason"] for caveat in api.get("/overdue", series="site")["caveats"]] == ["retention"]


def test_hosts_are_overdue_until_they_complete_a_whole_real_run(api):
    def add(name, day, hosts, groups=("web",), **metadata):
        events = playbook_events(
            {"Do": hosts, "End": {"done": "ok"}},
            f"2024-05-{day:02}T09:00:00Z",
            name=name,
            inventory="/prod",
            **metadata,
        )
        selection = {"type": "selection", "host_sets": [{"names": list(hosts), "groups": groups}], "is_final": True}
        return api.add([*events[:2], selection, *events[2:]])

    add("patch", 1, {"old": "ok", "fresh": "ok", "failing": "ok"})
    add("patch", 10, {"fresh": "ok", "failing": "failed"})
    add("patch", 11, {"old": "ok"}, tags=["some"])
    add("patch", 12, {"old": "ok"}, check_mode=True)
    add("ping", 13, {"new": "ok"})
    add("ping", 13, {"db1": "ok"}, groups=["db"])
    rows = api.list("/overdue", series="patch", within="2024-05-05", group="web")
    assert [(row["name"], row["completed_run_id"], row["outcome"]) for row in rows] == [
        ("failing", 1, "failed"),
        ("new", None, None),
        ("old", 1, None),
    ]
    assert [row["name"] for row in api.list("/overdue", series="patch")] == ["db1", "new"]
    assert api.request("GET", "/overdue").status == 400
    assert api.get("/overdue", series="typo")["caveats"][0]["reason"] == "no_series"


@pytest.mark.parametrize(
    ("hosts", "finish", "words", "status"),
    [
        ({"a": "changed"}, True, "failed", 0),
        ({"a": "changed"}, True, "failed,changed", 1),
        ({"a": "ok"}, True, "changed,no-hosts", 0),
        ({"a": "failed"}, True, "failed", 1),
        ({"a": {"status": "ignored", "changed": True}}, True, "changed", 1),
        ({"a": "ok"}, False, "changed", 1),
        (None, True, "failed", 0),
        (None, True, "no-hosts", 1),
    ],
)
def test_check_fails_on_what_it_is_asked_to_and_on_a_run_without_an_end(machine, hosts, finish, words, status):
    events = playbook_events({"Do": hosts} if hosts else {}, finish=finish, uuid="1" * 32)
    machine.run("import", machine.write("run.jsonl", lines(events)))
    machine.run("check", "last", "--fail-on", words, status=status)
