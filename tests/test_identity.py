"""Real runs get the series, the environment and the host names that keep their failures apart."""

import html
import json
import socket
import subprocess

import pytest
import yaml

from support.controller import Ansible
from support.events import playbook_events

PLAYBOOK = """
- hosts: all
  connection: local
  gather_facts: false
  tasks:
    - assert: {that: broken is not defined}
    - name: Middle
      debug:
    - meta: end_play
      when: stop is defined
    - assert: {that: late is not defined}
"""


def make_repository(machine, name):
    folder = machine.write(f"{name}/site.yml", PLAYBOOK).parent
    machine.write(folder / "inventories/prod/hosts", "web1\nweb2\n")
    machine.write(folder / "inventories/staging/hosts", "web1\n")
    machine.write(folder / "inventories/staging/group_vars/all.yml", "playlog_environment: staging\n")
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    remote = ["remote", "add", "origin", f"git@git.example.invalid:ops/{name}.git"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "-m", "Start"], remote):
        subprocess.run(["git", *arguments], cwd=folder, env=machine.env, check=True, capture_output=True)
    return folder


def open_hosts(daemon):
    return sorted(failure["host"] for failure in daemon.list("/failures"))


def test_only_the_same_playbook_on_the_same_hosts_closes_a_failure(each_ansible, machine, daemon):
    def run(folder, inventory, *arguments, status=0):
        return each_ansible.record(
            daemon, folder / "site.yml", "-i", folder / "inventories" / inventory, *arguments, status=status
        )

    first = make_repository(machine, "first")
    second = make_repository(machine, "second")
    failed = run(first, "prod", "-e", "broken=1", status=2)
    assert run(second, "prod")["series"] == failed["series"]
    assert run(first, "staging")["environment"] == "staging"
    # This passes the second `assert`, which has the same name as the first.
    assert run(first, "prod", "--start-at-task", "Middle")["start_at_task"] == "Middle"
    assert open_hosts(daemon) == ["web1", "web2"]
    run(first, "prod", "--limit", "web2")
    assert open_hosts(daemon) == ["web1"]


def test_a_play_that_ends_early_does_not_show_its_later_task_to_be_gone(ansible, machine, daemon):
    folder = make_repository(machine, "site")
    machine.write(
        folder / "site.yml", PLAYBOOK.replace("- assert: {that: late", "- name: Last\n      assert: {that: late")
    )
    arguments = [folder / "site.yml", "-i", "web1,"]
    ansible.record(daemon, *arguments, "-e", "late=1", status=2)
    ansible.record(daemon, *arguments, "-e", "stop=1")
    assert open_hosts(daemon) == ["web1"]


def test_under_ansible_pull_a_machine_has_its_own_name(each_ansible, machine, daemon):
    repository = make_repository(machine, "site")
    env = {"ANSIBLE_CONFIG": str(each_ansible.folder / "ansible.cfg")}
    arguments = [
        "--url",
        repository,
        "--directory",
        machine.home / "pulled",
        "-i",
        "localhost,",
        "site.yml",
        "-e",
        "broken=1",
    ]
    arguments += ["-e", f"ansible_python_interpreter={each_ansible.bin}/python"]
    # With a limit of its own, only the parent process shows that this is a pull.
    for limit in ([], ["--limit", "localhost"]):
        each_ansible.run(daemon.url, *arguments, *limit, program="ansible-pull", env=env, status=2)
    [failure] = daemon.list("/failures")
    assert (failure["host"], failure["run_count"]) == (socket.gethostname(), 2)
    assert daemon.get("/runs/last")["recap_check"] == "matches"


def test_awx_jobs_are_told_apart_by_template_and_inventory(ansible, machine, daemon):
    playbook = machine.write("runner/project/site.yml", PLAYBOOK)
    env = {"AWX_HOST": "https://awx.example.invalid", "JOB_ID": "31", "INVENTORY_ID": "2", "PROJECT_REVISION": "abc"}

    def launch(template_id, inventory):
        variables = {"awx_job_template_id": template_id, "awx_job_template_name": "Deploy", "awx_user_name": "operator"}
        variables |= {"awx_inventory_name": inventory, "awx_project_scm_branch": "main"}
        return ansible.record(daemon, playbook, "-i", "web1,", "-e", json.dumps(variables), env=env)

    runs = [launch(7, "Production"), launch(8, "Production"), launch(7, "Staging"), launch(7, "Production")]
    assert [run["series_id"] == runs[0]["series_id"] for run in runs] == [True, False, False, True]
    assert (runs[0]["environment"], runs[0]["actor"]) == ("Production", "operator")
    assert (runs[0]["git_commit"], runs[0]["git_branch"]) == ("abc", "main")
    assert runs[0]["ci_url"] == "https://awx.example.invalid/#/jobs/playbook/31"
    assert [run["id"] for run in daemon.list("/runs", environment="Staging", actor="operator")] == [3]


def test_a_ci_job_in_a_detached_checkout_says_who_ran_what(ansible, machine, daemon):
    repository = make_repository(machine, "site")
    subprocess.run(["git", "checkout", "--quiet", "--detach"], cwd=repository, env=machine.env, check=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, env=machine.env, text=True).strip()
    project = "https://code.example.invalid/ops/site"
    env = {
        "GITLAB_CI": "true",
        "GITLAB_USER_LOGIN": "developer",
        "CI_ENVIRONMENT_NAME": "review",
        "CI_JOB_URL": f"{project}/-/jobs/7",
        "CI_COMMIT_SHA": commit,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "fix/ports",
        "CI_MERGE_REQUEST_PROJECT_URL": project,
        "CI_MERGE_REQUEST_IID": "12",
    }
    run = ansible.record(daemon, repository / "site.yml", "-i", "web1,", env=env)
    change_url = f"{project}/-/merge_requests/12"
    assert (run["git_commit"], run["git_branch"], run["change_url"]) == (commit, "fix/ports", change_url)

    daemon.add(playbook_events({}))
    filters = {"actor": "developer", "environment": "review", "commit": commit[:7], "ci_url": f"{project}/-/jobs/*"}
    for name, value in filters.items():
        assert [found["id"] for found in daemon.list("/runs", **{name: value})] == [run["id"]]

    shown = [line.split() for line in machine.run("show", run["id"]).stdout.splitlines()]
    for field in (["actor", "developer"], ["branch", "fix/ports"], ["change", change_url]):
        assert field in shown
    page = html.unescape(daemon.request("GET", f"/runs/{run['id']}", root="").body.decode())
    assert f"by developer as {run['user']}" in page
    assert f'<a href="{change_url}" rel="noreferrer">Merge request</a>' in page


def test_options_name_the_environment_the_actor_and_localhost(ansible, machine, daemon):
    playbook = machine.write("site.yml", PLAYBOOK)
    ci = {"CI_ENVIRONMENT_NAME": "review", "GITLAB_USER_LOGIN": "developer", "SUDO_USER": "admin"}
    options = {
        "PLAYLOG_ENVIRONMENT": "production",
        "PLAYLOG_ACTOR": "operator",
        "PLAYLOG_LOCALHOST_AS_HOSTNAME": "true",
    }
    for env, expected in [
        (ci, ("review", "developer", "localhost")),
        (ci | options, ("production", "operator", socket.gethostname())),
    ]:
        run = ansible.record(daemon, playbook, "-i", "localhost,", env=env)
        [host] = daemon.list(f"/runs/{run['id']}/hosts")
        assert (run["environment"], run["actor"], host["name"]) == expected


def test_a_filtered_gathering_updates_its_facts_and_keeps_the_others(ansible, daemon):
    def gather(*arguments):
        ansible.record(
            daemon, "web-01", "-m", "setup", *arguments, program="ansible", env={"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}
        )
        return daemon.get("/hosts/web-01")

    full = gather()
    merged = gather("-a", "filter=ansible_date_time")
    assert merged["facts"].keys() == full["facts"].keys()
    assert merged["facts"]["ansible_date_time"] != full["facts"]["ansible_date_time"]
    assert (merged["facts_run_id"], merged["facts_oldest_run_id"]) == (2, 1)


FAIL = {"name": "Deploy", "assert": {"that": "fixed is defined"}}
STEP = {"name": "Step", "debug": {"msg": "going on"}}
# Each has a play, the options of a run that fails, those of a later one that succeeds, and whether that closes it.
REAL_PLAYS = {
    "a handler is not notified": (
        {"tasks": [STEP | {"changed_when": "again is not defined", "notify": "Deploy"}], "handlers": [FAIL]},
        [],
        ["-e", "again=1"],
        False,
    ),
    "the task is tagged never": ({"tasks": [STEP, FAIL | {"tags": ["never", "go"]}]}, ["-t", "go"], [], False),
    "the host is ended early": (
        {"serial": 1, "tasks": [STEP, {"meta": "end_host", "when": "locked is defined"}, FAIL]},
        [],
        ["-e", "locked=1"],
        False,
    ),
    "a rescue passes the failure on": (
        {"tasks": [{"block": [FAIL], "rescue": [STEP, {"name": "Give up", "fail": {}}], "tags": ["go"]}]},
        ["-t", "go"],
        ["-t", "go", "-e", "fixed=1"],
        True,
    ),
    "the name has a template": (
        {"tasks": [FAIL | {"name": "Deploy {{ release }}", "tags": ["go"]}]},
        ["-t", "go", "-e", "release=1"],
        ["-t", "go", "-e", "release=2 fixed=1"],
        True,
    ),
}


@pytest.mark.parametrize("version", ["2.9", "newest"])
def test_a_task_that_did_not_run_is_not_taken_for_gone(machine, daemon, version):
    ansible = Ansible(machine, version)

    def record(name, play, options, status):
        content = yaml.safe_dump(
            [{"hosts": "all", "connection": "local", "gather_facts": False, **play}], sort_keys=False
        )
        playbook = machine.write("site.yml", content)
        ansible.record(daemon, playbook, "-i", "web1,web2", *options, env={"PLAYLOG_NAME": name}, status=status)
        return len(daemon.list("/failures", series=name)) > 0

    for name, (play, failing_options, later_options, is_closed) in REAL_PLAYS.items():
        assert record(name, play, failing_options, status=2), name
        assert record(name, play, later_options, status=0) != is_closed, name

    # Once the file no longer has the handler, it is gone.
    assert not record("a handler is not notified", {"tasks": [STEP, {"meta": "flush_handlers"}]}, [], status=0)
