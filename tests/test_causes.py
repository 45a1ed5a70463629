"""A failure's message names its cause, whether the run was recorded or imported from what Ansible printed."""

import json

import pytest

from support.controller import Ansible, recorded_uuids
from support.events import playbook_events

FAILURES = """
- hosts: web-01,192.0.2.10
  gather_facts: false
  ignore_errors: true
  tasks:
    - {name: Same binary, command: /no/such/binary}
    - {name: Own binary, command: "/no/such/{{ idx }}"}
- hosts: web-01
  gather_facts: false
  ignore_errors: true
  vars: {release: {name: r7, ports: [80]}, db_password: not-for-the-history}
  tasks:
    - {name: Folder, command: {cmd: ls, chdir: /no/such/folder}}
    - {name: Loop, command: "/no/such/{{ item }}", loop: [first, second]}
    - {name: Hidden, command: /no/such/hidden-path, no_log: true}
    - {name: Module secret, locked: {key_text: only-the-module-knows}}
    - {name: Vars, include_vars: absent.yml}
    - name: Objection
      raw: "echo checking; echo 'ERROR: replica is behind'"
      register: out
      failed_when: [out.rc == 0, "'ERROR' in out.stdout"]
    - {name: Typo, raw: "true", failed_when: outt.rc}
    - {name: Wait, raw: echo starting, register: out, until: "'ready' in out.stdout", retries: 2, delay: 0}
    - {name: Met, raw: exit 3, register: out, until: out.rc == 3, retries: 2, delay: 0}
    - {name: Colour, shell: "printf '\\\\033[1;31merror:\\\\033[0m no disk\\\\033[K' >&2; exit 1"}
    - {name: Text, debug: {var: release.name}}
    - {name: Mapping, debug: {var: release}}
    - {name: Ambiguous, debug: {var: stat}, vars: {stat: 0}}
    - {name: Each, debug: {var: item}, loop: [a, b]}
    - {name: Secret, debug: {var: db_password}}
    - {name: Module, ping: {}}
"""
LOCKED_MODULE = """
from ansible.module_utils.basic import AnsibleModule
module = AnsibleModule({"key_text": {"no_log": True}})
try:
    open("/no/such/" + module.params["key_text"])
except OSError as error:
    module.fail_json(msg="Cannot unlock.", exception=None if module.ansible_version.startswith("2.9.") else error)
"""
BUILD = """
- hosts: web-01
  gather_facts: false
  ignore_errors: true
  tasks:
    - {name: Fits, shell: "echo first; seq -f 'compiling unit %0200g' 22000; echo 'error: last line'; exit 1"}
    - {name: Long, shell: "echo first; seq -f 'compiling unit %0200g' 42000; echo 'error: last line'; exit 1"}
"""
NO_SUCH_FILE = "[Errno 2] No such file or directory"


def results_by_task(machine, run, *options):
    """Each task's results, in the order of their hosts."""
    by_task = {}
    for result in sorted(machine.json("results", run, "--all", *options), key=lambda result: result["host"]):
        by_task.setdefault(result["task"], []).append(result)
    return by_task


def record_and_import(ansible, daemon, playbook):
    """Runs a playbook, and imports its output. Returns the options with which commands read each copy of the run."""
    (ansible.folder / "causes.yml").write_text(playbook)
    output = ansible.record(daemon, "causes.yml")["output"]
    [uuid] = recorded_uuids(output)
    log = ansible.machine.write("causes.log", output.replace(uuid, ""))
    imported_db = ansible.machine.home / "imported.db"
    ansible.machine.run("import", "--db", imported_db, log)
    return {"recorded": ("--url", daemon.url), "imported": ("--db", imported_db)}


@pytest.mark.parametrize("version", ["2.9", "2.19", "newest"])
def test_each_kind_of_failure_names_its_cause(machine, daemon, version):
    ansible = Ansible(machine, version)
    machine.write(ansible.folder / "library/locked.py", LOCKED_MODULE)

    for source, options in record_and_import(ansible, daemon, FAILURES).items():
        results = results_by_task(machine, 1, *options)
        messages = {task: of_hosts[0]["message"] for task, of_hosts in results.items()}
        is_recorded = source == "recorded"

        # Ansible prints the error only for the first of these hosts.
        for result in results["Same binary"]:
            assert f"{NO_SUCH_FILE}: b'/no/such/binary'" in result["message"], source
        assert [result["message"][-12:] for result in results["Own binary"]] == ["'/no/such/2'", "'/no/such/1'"]
        assert messages["Folder"] == f"Unable to change directory before execution: {NO_SUCH_FILE}: b'/no/such/folder'"
        assert "/no/such/first" in messages["Loop"]
        assert "/no/such/second" in machine.run("show", 1, results["Loop"][0]["number"], *options).stdout
        assert messages["Vars"].startswith("Could not find or access 'absent.yml'")

        condition = ": out.rc == 0 and 'ERROR' in out.stdout" if is_recorded else ""
        assert messages["Objection"] == f"failed_when was true{condition}\nchecking\nERROR: replica is behind"
        assert messages["Typo"].count("'outt' is undefined") == 1
        assert "was true" not in messages["Typo"]
        condition = ": 'ready' in out.stdout" if is_recorded else ""
        assert messages["Wait"] == f"until gave up after 2 attempts{condition}\nstarting"
        assert "gave up" not in messages["Met"]
        assert messages["Colour"].endswith("\nerror: no disk")

        assert messages["Text"] == "r7"
        assert json.loads(messages["Mapping"]) == {"name": "r7", "ports": [80]}
        assert messages["Ambiguous"] == "0"
        assert messages["Each"] == "a\nb"
        assert messages["Secret"] == "********"
        assert messages["Module"] is None
        assert "hidden-path" not in machine.run("show", 1, results["Hidden"][0]["number"], *options).stdout, source
        # A log does not show which of a module's arguments are secret.
        if is_recorded:
            assert "only-the-module-knows" not in json.dumps(daemon.result({"id": 1}, task="Module secret"))

    groups = daemon.list("/runs/1/failures", status="ignored")
    headlines = {group["task"]: group["headline"] for group in groups}
    assert [group["task"] for group in groups].count("Same binary") == 1
    assert [group["task"] for group in groups].count("Own binary") == 2
    assert headlines["Same binary"].endswith(f"{NO_SUCH_FILE}: b'/no/such/binary'")
    assert headlines["Objection"] == "ERROR: replica is behind (failed_when was true)"
    assert headlines["Colour"] == "error: no disk"


def test_no_cause_is_recorded_without_payloads(ansible, daemon):
    arguments = ("web-01", "-m", "command", "-a", "/no/such/binary")
    env = {"PLAYLOG_RECORD_PAYLOADS": "false", "ANSIBLE_LOAD_CALLBACK_PLUGINS": "true"}
    run = ansible.record(daemon, *arguments, program="ansible", status=2, env=env)
    result = daemon.result(run)
    assert (result["message"], result["payload"]) == (None, None)


def test_an_ad_hoc_commands_output_gives_each_host_its_cause(machine, ansible):
    output = ansible.run(None, "web-01,192.0.2.10", "-a", "/no/such/binary", program="ansible", status=2)
    machine.run("import", machine.write("ad-hoc.log", output))
    messages = [result["message"] for result in machine.json("results", 1)]
    assert messages == [f"Error executing command: {NO_SUCH_FILE}: b'/no/such/binary'"] * 2


def test_a_long_build_keeps_its_first_and_last_lines(machine, daemon):
    # Later versions of Ansible take far longer to print this much.
    for source, options in record_and_import(Ansible(machine, "2.9"), daemon, BUILD).items():
        fits, long = (machine.json("show", 1, number, *options)[0] for number in (1, 2))
        assert fits["payload"]["stdout"].count("\n") == 22001, source
        assert long["cut"], source
        assert "stdout_lines" not in long["payload"], source
        assert "\n…\ncompiling unit " in long["payload"]["stdout"], source
        for result in (fits, long):
            assert result["payload"]["stdout"].startswith("first\n"), source
            assert result["message"].endswith("\nerror: last line"), source


def test_a_cut_leaves_no_part_of_a_secret_unmasked(machine):
    key = "-----BEGIN PRIVATE KEY-----\n" + f"{'Hunter2' * 9}\n" * 200 + "-----END PRIVATE KEY-----\n"
    line = f"fatal: [web]: FAILED! => {json.dumps({'stdout': key * 700})}"
    machine.run("import", machine.write("keys.log", f"PLAY [all] ***\nTASK [Dump] ***\n{line}\n"))
    [result] = machine.json("show", 1, 1)
    assert result["cut"]
    assert "ter2" not in json.dumps(result)


def test_the_message_is_stored_and_shown_beside_the_output(api):
    payload = {"stdout": "\x1b[33mstarting\x1b[0m", "attempts": 30, "playlog_until": "out.rc == 0"}
    api.add(playbook_events({"Wait": {"web": {"status": "failed", "payload": payload}}}))
    assert api.result({"id": 1})["message"] == "until gave up after 30 attempts: out.rc == 0\nstarting"
    assert "until gave up after 30 attempts" in api.request("GET", "/runs/1/results/1", root="").body.decode()
