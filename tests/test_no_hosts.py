"""A run that succeeded on no host says so, with Ansible's warning, wherever its status is shown."""

import json
from xml.etree import ElementTree

import pytest

from support.controller import recorded_uuids
from support.events import playbook_events

WARNING = "Could not match supplied host pattern, ignoring: wbe"
NOTE = f"It matched no host. Ansible warned: {WARNING}"
LOG = f"""\
[WARNING]: {WARNING}

PLAY [wbe] *********************************************************************
skipping: no hosts matched

PLAY RECAP *********************************************************************

"""


def play_on(hosts):
    return f"- hosts: '{hosts}'\n  gather_facts: false\n  tasks:\n    - debug: {{msg: hello}}\n"


def events_on_no_host(*warnings, **metadata):
    start, play, *ending = playbook_events({}, **metadata)
    return [start, play, *({"type": "notice", "level": "warning", "text": text} for text in warnings), *ending]


def page(api, path):
    reply = api.request("GET", path, root="")
    assert reply.status == 200
    return reply.body.decode()


def test_a_recording_and_its_log_both_have_the_warning(each_ansible, machine, daemon):
    machine.write(each_ansible.folder / "typo.yml", play_on("wbe"))
    run = each_ansible.record(daemon, "typo.yml")
    assert (run["status"], run["ran_on_no_host"], run["no_host_warning"]) == ("succeeded", True, WARNING)

    [imported] = machine.json("import", "--db", "other.db", machine.write("typo.log", run["output"]))
    assert (imported["ran_on_no_host"], imported["no_host_warning"]) == (True, WARNING)


def test_a_missing_inventory_is_named_as_the_cause(each_ansible, machine, daemon):
    machine.write(each_ansible.folder / "all.yml", play_on("all"))
    run = each_ansible.record(daemon, "all.yml", "-i", "absent.ini")
    [imported] = machine.json("import", "--db", "other.db", machine.write("all.log", run["output"]))
    for warning in (run["no_host_warning"], imported["no_host_warning"]):
        assert "provided hosts list is empty" in warning
        assert "absent.ini" in warning


def test_each_playbook_of_a_command_is_judged_by_itself(ansible, machine, daemon):
    patterns = {"first.yml": "web-01", "typo.yml": "wbe", "empty.yml": "web:&db", "partly.yml": "web-01,bd"}
    for name, pattern in patterns.items():
        machine.write(ansible.folder / name, play_on(pattern))
    # Buffering would put the warnings into the log of the first playbook.
    output = ansible.run(daemon.url, *patterns, env={"PLAYLOG_FINAL_WAIT": "60", "PYTHONUNBUFFERED": "1"})
    recorded = [daemon.get(f"/runs/{uuid}") for uuid in recorded_uuids(output)]
    imported = machine.json("import", "--db", "other.db", machine.write("all.log", output))

    expected = [(False, None), (True, WARNING), (True, None), (False, None)]
    for runs in (recorded, imported):
        assert [(run["ran_on_no_host"], run["no_host_warning"]) for run in runs] == expected
    assert "It matched no host, or selected no task.\n" in machine.run("show", 3, "--url", daemon.url).stdout


@pytest.mark.parametrize("source", ["events", "log"])
def test_every_place_that_shows_the_status_says_it(machine, api, source):
    machine.env["PLAYLOG_URL"] = api.url
    if source == "events":
        api.add(events_on_no_host("Something else", WARNING))
    else:
        log = machine.write("typo.log", LOG)
        for flags in (["--dry-run"], [], []):
            assert NOTE in machine.run("import", log, *flags).stdout

    [listed] = api.list("/runs")
    assert (listed["ran_on_no_host"], listed["no_host_warning"]) == (True, WARNING)
    for command in (["runs"], ["show", 1], ["tail", 1], ["diff", 1, 1]):
        assert NOTE in machine.run(*command).stdout, command
    for path in ("/", "/runs/1", "/runs/1/details", "/api/v1/runs/1/export?format=html"):
        assert NOTE in page(api, path), path

    suites = ElementTree.fromstring(page(api, "/api/v1/runs/1/export?format=junit"))
    assert (suites.get("tests"), suites.get("skipped")) == ("1", "1")
    assert suites.find("testsuite/testcase/skipped").get("message") == NOTE


def test_the_upload_page_says_it(daemon):
    part = 'Content-Disposition: form-data; name="log"; filename="typo.log"'
    headers = {"Content-Type": "multipart/form-data; boundary=cut"}
    # An upload of one run would lead straight to that run's page.
    logs = LOG + LOG.replace("wbe", "bd")
    reply = daemon.request("POST", "/upload", f"--cut\r\n{part}\r\n\r\n{logs}\r\n--cut--\r\n", headers, root="")
    assert NOTE in reply.body.decode()


def test_a_log_that_hides_its_results_did_run_on_hosts(machine):
    log = "PLAY [web] ***\n\nPLAY RECAP ***\nweb1 : ok=2 changed=0 unreachable=0 failed=0\n"
    [run] = machine.json("import", machine.write("quiet.log", log))
    assert (run["status"], run["task_count"], run["ran_on_no_host"]) == ("succeeded", 0, False)


def test_a_warning_stays_text(machine, daemon):
    daemon.add(events_on_no_host(f"{WARNING}<script>\x1b[2J" + "x" * 5000))
    assert len(json.dumps(daemon.get("/runs/1")["no_host_warning"])) < 1100
    assert "wbe&lt;script&gt;" in page(daemon, "/runs/1")
    for command in (["runs"], ["show", 1]):
        assert "\x1b" not in machine.run(*command, "--url", daemon.url).stdout
