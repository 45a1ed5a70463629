"""`playlog import` of the logs that people really have: each is read right, or refused with the reason."""

import json
import re

import pytest

from support import ROOT
from support.controller import Ansible

CASES = sorted((ROOT / "tests/cases").glob("*.log"))
FAILED_RUN = """\
PLAY [web] *********************************************************************

TASK [Install] *****************************************************************
changed: [web1]
changed: [web2]

TASK [Start] *******************************************************************
ok: [web1]
fatal: [web2]: FAILED! => {"changed": false, "data": {"unit": {}}, "msg": "port 80 is taken"}

PLAY RECAP *********************************************************************
web1                       : ok=2    changed=1    unreachable=0    failed=0    skipped=0    rescued=0    ignored=0
web2                       : ok=1    changed=1    unreachable=0    failed=1    skipped=0    rescued=0    ignored=0

"""


def import_one(machine, text):
    """Returns the only run of a log, as `show` gives it."""
    [run] = machine.json("import", machine.write("job.log", text))
    [shown] = machine.json("runs")
    assert shown["id"] == run["id"]
    return shown


def results_of(machine, run):
    return machine.json("results", run["id"], "--all")


def refusal_of(machine, text):
    error = machine.run("import", machine.write("job.log", text), status=1).stderr
    assert machine.json("runs") == []
    return error


@pytest.mark.parametrize("log", CASES, ids=lambda log: log.stem)
def test_a_case_is_read_as_it_happened_or_refused(machine, log):
    wanted = json.loads(log.with_suffix(".want.json").read_text())
    if wanted.get("may_refuse"):
        assert log.stem.split("-")[0] in refusal_of(machine, log.read_bytes()).lower()
        return

    run = import_one(machine, log.read_bytes())
    [wanted_run] = wanted["runs"]
    assert (run["status"], run["recap_check"]) == (wanted_run["status"], wanted_run["recap_check"])
    assert wanted_run.get("error", "") in (run["error"] or "")
    results = results_of(machine, run)
    assert [[result["task"], result["host"], result["status"]] for result in results] == [
        row[:3] for row in wanted_run["results"]
    ]
    for result, (*_, piece) in zip(results, wanted_run["results"], strict=True):
        assert (piece or "") in (result["message"] or "")


def as_docker_records(log):
    """Splits each line in two records, as Docker does with a long one."""
    records = []
    for line in log.splitlines():
        for part in (line[:30], line[30:] + "\r\n"):
            record = {"log": part, "stream": "stdout", "time": "2025-03-04T07:41:02.123456789Z"}
            records.append(json.dumps(record, separators=(",", ":")) + "\n")
    return "".join(records)


def coloured_with(escape):
    return lambda log: re.sub(
        r"(?m)^(ok|changed|fatal): .*|^web.|failed=1", lambda found: f"{escape}[0;31m{found[0]}{escape}[0m", log
    )


DAMAGES = {
    "docker": as_docker_records,
    "no-break spaces": lambda log: log.replace(" ", "\u00a0"),
    "no-break padding": lambda log: log.replace("  ", "\u00a0 "),
    "masked braces": lambda log: re.sub("[{}]+", "***", log),
    "rows wrapped at column 80": lambda log: re.sub(r"(?m)^(web.{77})", "\\1\n", log),
    "rows wrapped at column 60": lambda log: re.sub(r"(?m)^(web.{57})", "\\1\n", log),
    "prompts": lambda log: log.replace("fatal: ", "Enter passphrase for key 'id': ops@web2's password: fatal: "),
    **{f"colour with {escape!r}": coloured_with(escape) for escape in ["", "#033", "^[", r"\e", r"\u001b", "\ufffd"]},
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_on_the_way_loses_nothing(machine, damage):
    damaged = DAMAGES[damage](FAILED_RUN)
    assert damaged != FAILED_RUN
    run = import_one(machine, damaged)
    assert (run["status"], run["recap_check"], run["unread_results"]) == ("failed", "matches", None)
    assert [result["message"] for result in results_of(machine, run)] == [None, None, None, "port 80 is taken"]
    assert machine.json("show", run["id"], 4)[0]["payload"]["data"] == {"unit": {}}


def test_lines_that_look_like_results_are_reported_everywhere(machine):
    log = FAILED_RUN.replace("fatal: [web2]: FAILED!", "fatal: <web2>: FAILED!").replace("web2    ", 'web2 "  ')
    log = log.replace("changed: [web2]\n", "")
    path = machine.write("job.log", log)
    daemon = machine.serve("--db", "daemon.db")

    imported = machine.run("import", "--db", "daemon.db", path)
    run = daemon.get("/runs/1")
    assert (run["status"], run["recap_check"] == "matches") == ("incomplete", False)
    assert (run["unread_results"]["count"], run["unread_results"]["first_line"]) == (2, 8)

    shown = machine.run("show", "--db", "daemon.db", 1).stdout
    page = daemon.request("GET", "/runs/1", root="").body
    assert "fatal: <web2>" in imported.stdout + imported.stderr
    assert "fatal: <web2>" in shown
    assert "fatal: &lt;web2&gt;" in str(page)


def test_banners_without_any_of_their_results_are_refused_with_a_line(machine):
    log = re.sub(r"(?m)^(ok|changed|fatal): \[(web.)\]", r"\2 has ended as \1", FAILED_RUN)
    assert "line 9: web2 has ended as fatal: FAILED!" in refusal_of(machine, log)

    log = re.sub(r"(?m)^(ok|changed|fatal): \[(web.)\].*", r"\2 has ended", FAILED_RUN)
    assert "line 4: web1 has ended" in refusal_of(machine, log)


def test_output_that_is_quoted_in_another_format_is_refused_with_a_line(machine):
    log = "".join(f"level=info msg={json.dumps(line)}\n" for line in FAILED_RUN.splitlines())
    assert 'line 1: level=info msg="PLAY [web]' in refusal_of(machine, log)

    partly = machine.run("import", machine.write("both.log", FAILED_RUN + log))
    assert 'line 15: level=info msg="PLAY [web]' in partly.stdout + partly.stderr


@pytest.mark.parametrize(
    ("middle", "status"),
    [("skipping: no hosts matched", "succeeded"), ("TASK [Install] ***", "incomplete"), ("web1 is gone", "incomplete")],
)
def test_a_recap_without_rows_is_a_success_only_if_nothing_ran(machine, middle, status):
    assert import_one(machine, f"PLAY [web] ***\n{middle}\n\nPLAY RECAP ***\n\n")["status"] == status


def test_an_error_before_2_19_keeps_its_cause_file_and_line(machine):
    ansible = Ansible(machine, "2.16")
    (ansible.folder / "broken.yml").write_text("- hosts: all\n  tasks:\n    - name: one\n       command: date\n")
    output = ansible.run(None, "broken.yml", status=4, env={"ANSIBLE_CALLBACKS_ENABLED": "timer"})
    error = import_one(machine, output)["error"]
    assert "mapping values are not allowed" in error
    assert "broken.yml': line 4" in error


ZUUL = """\
PRE-RUN START: [trusted : example.org/base/pre.yaml@main]
PLAY [all]

TASK [Install the tools]
node | Collecting tox
node | ERROR: a warning of pip's
node | ok: Runtime: 0:00:02.1

LOOP [Make the folders]
node | changed: "logs"
node | ok: "docs"
node | changed: All items complete

TASK [Try the mirror]
node -> localhost | ERROR
node -> localhost | {
node -> localhost |   "msg": "no mirror"
node -> localhost | }
node -> localhost | ERROR: Ignoring Errors

PLAY RECAP
node | ok: 3 changed: 1 unreachable: 0 failed: 0 skipped: 0 rescued: 0 ignored: 1

PRE-RUN END RESULT_NORMAL: [trusted : example.org/base/pre.yaml@main]
RUN START: [untrusted : example.org/site/run.yaml@main]
PLAY [all]

TASK [Only on the gate]
node | skipping: Conditional result was False
gone | ERROR
gone | {
gone |   "msg": "timed out",
gone |   "unreachable": true
gone | }

TASK [Deploy]
node | PLAY [inner] ***
node | TASK [Copy] ***
node | ok: [web1]
node | PLAY RECAP ***
node | web1 : ok=1 changed=0 unreachable=0 failed=0 skipped=0 rescued=0 ignored=0
node | ok: Runtime: 0:00:09.5

LOOP [Run the tests]
node | all passed
node | ok: Item: unit Runtime: 0:00:01.0
node | ERROR: test_login broke
node | ok: Item: functional Result: 2

PLAY RECAP
gone | ok: 0 changed: 0 unreachable: 1 failed: 0 skipped: 0 rescued: 0 ignored: 0
node | ok: 1 changed: 0 unreachable: 0 failed: 1 skipped: 1 rescued: 0 ignored: 0

RUN END RESULT_NORMAL: [untrusted : example.org/site/run.yaml@main]
POST-RUN START: [trusted : example.org/base/post.yaml@main]
PLAY [all]

TASK [Fetch the logs]
node | still copying
POST-RUN END RESULT_TIMED_OUT: [trusted : example.org/base/post.yaml@main]
"""


def test_zuuls_console_gives_a_run_for_each_playbook_and_for_one_that_a_task_ran(machine):
    lines = [f"2025-03-04 07:41:{number:02}.100200 | {line}\n" for number, line in enumerate(ZUUL.splitlines())]
    log = "".join(line.replace("07:41:6", "07:42:0") for line in lines)
    machine.run("import", "--timezone", "Asia/Tokyo", machine.write("job-output.txt", log))
    post, inner, main, pre = machine.json("runs")

    def summary(run):
        results = [(result["task"], result["host"], result["status"]) for result in results_of(machine, run)]
        return run["status"], run["recap_check"], results

    assert (pre["playbook"], pre["started_at"]) == ("example.org/base/pre.yaml", "2025-03-04T07:41:01.100Z")
    assert summary(pre) == (
        "succeeded",
        "matches",
        [
            ("Install the tools", "node", "ok"),
            ("Make the folders", "node", "changed"),
            ("Try the mirror", "node", "ignored"),
        ],
    )
    assert summary(main) == (
        "failed",
        "matches",
        [
            ("Only on the gate", "node", "skipped"),
            ("Only on the gate", "gone", "unreachable"),
            ("Deploy", "node", "ok"),
            ("Run the tests", "node", "failed"),
        ],
    )
    assert "test_login broke" in results_of(machine, main)[-1]["message"]
    assert summary(inner) == ("succeeded", "matches", [("Copy", "web1", "ok")])
    assert (post["status"], post["error"]) == ("aborted", "Zuul ended the playbook with RESULT_TIMED_OUT")


# The stdout callbacks of ansible-core, ansible.posix and community.general, by how much of a run they print.
COMPLETE_CALLBACKS = [
    "ansible.builtin.default",
    "ansible.posix.debug",
    "ansible.posix.json",
    "ansible.posix.jsonl",
    "community.general.default_without_diff",
    "community.general.diy",
    "community.general.timestamp",
    "community.general.unixy",
    "community.general.yaml",
]
OTHER_CALLBACKS = [
    "ansible.builtin.minimal",
    "ansible.builtin.oneline",
    "community.general.counter_enabled",
    "community.general.dense",
    "community.general.null",
    "community.general.selective",
    "community.general.tasks_only",
]
KINDS = {
    ("Reach the host", "db-down", "unreachable"),
    ("Reach the host", "web-01", "changed"),
    ("Reach the host", "192.0.2.10", "changed"),
    ("Say hello", "web-01", "ok"),
    ("Say hello", "192.0.2.10", "ok"),
    ("Only on the first", "web-01", "ok"),
    ("Only on the first", "192.0.2.10", "skipped"),
    ("Go through a list", "web-01", "changed"),
    ("Go through a list", "192.0.2.10", "changed"),
    ("Ask another host", "web-01", "ok"),
    ("Ask another host", "192.0.2.10", "ok"),
    ("Take in more tasks", "web-01", "ok"),
    ("Take in more tasks", "192.0.2.10", "ok"),
    ("Print dots", "web-01", "changed"),
    ("Print dots", "192.0.2.10", "changed"),
    ("Fail and go on", "web-01", "skipped"),
    ("Fail and go on", "192.0.2.10", "ignored"),
    ("Fail into a rescue", "web-01", "rescued"),
    ("Fail into a rescue", "192.0.2.10", "skipped"),
    ("Recover", "web-01", "ok"),
    ("Check the disk", "web-01", "skipped"),
    ("Check the disk", "192.0.2.10", "failed"),
    ("Reload the site", "web-01", "ok"),
}


@pytest.fixture
def peers(machine):
    ansible = Ansible(machine, "peers")
    (ansible.folder / "ansible.cfg").write_text("[defaults]\ninventory = inventory.yml\n")
    return ansible


def output_under(peers, callback, **settings):
    return peers.run(None, "kinds.yml", status=4, env={"ANSIBLE_STDOUT_CALLBACK": callback} | settings)


def kinds_of(machine, run):
    return {(result["task"], result["host"], result["status"]) for result in results_of(machine, run)}


def test_every_stdout_callback_is_tried_here(peers):
    plugins = peers.bin.parent.glob("lib/*/site-packages/ansible*/**/plugins/callback/*.py")
    stdout_type = re.compile("CALLBACK_TYPE = .stdout")
    collections = re.compile("site-packages/ansible/plugins|ansible/posix|community/general/plugins")
    names = {path.stem for path in plugins if collections.search(str(path)) and stdout_type.search(path.read_text())}
    assert names == {name.rpartition(".")[2] for name in COMPLETE_CALLBACKS + OTHER_CALLBACKS}


@pytest.mark.parametrize("callback", COMPLETE_CALLBACKS)
def test_a_callback_that_prints_every_result_is_read_whole(machine, peers, callback):
    run = import_one(machine, output_under(peers, callback))
    assert (run["status"], run["recap_check"], run["unread_results"]) == ("failed", "matches", None)
    assert kinds_of(machine, run) == KINDS
    [failure] = [result for result in results_of(machine, run) if result["status"] == "failed"]
    assert "the disk is full" in failure["message"]


def test_counter_enabled_lacks_only_what_it_does_not_print(machine, peers):
    run = import_one(machine, output_under(peers, "community.general.counter_enabled"))
    assert (run["status"], run["recap_check"]) == ("failed", "partial")
    unprinted = {"Go through a list", "Take in more tasks", "Reload the site"}
    handler_without_banner = (None, "web-01", "ok")
    assert kinds_of(machine, run) == {kind for kind in KINDS if kind[0] not in unprinted} | {handler_without_banner}


@pytest.mark.parametrize(
    ("callback", "status"),
    [("minimal", "failed"), ("oneline", "failed"), ("community.general.tasks_only", "incomplete")],
)
def test_a_playbook_without_a_recap_is_one_run_and_no_success(machine, peers, callback, status):
    run = import_one(machine, output_under(peers, callback))
    assert (run["status"], run["recap_check"]) == (status, "absent")
    assert any("the disk is full" in (result["message"] or "") for result in results_of(machine, run))


@pytest.mark.parametrize("callback", ["dense", "selective"])
def test_a_callback_that_is_not_read_is_refused_by_its_name(machine, peers, callback):
    assert f"the {callback} callback" in refusal_of(machine, output_under(peers, f"community.general.{callback}"))


def test_the_files_of_log_plays_and_tree_are_refused_by_their_names(machine, peers):
    output = output_under(
        peers,
        "community.general.null",
        ANSIBLE_CALLBACKS_ENABLED="community.general.log_plays,tree",
        ANSIBLE_LOG_FOLDER=str(machine.home / "log_plays"),
        ANSIBLE_CALLBACK_TREE_DIR=str(machine.home / "tree"),
    )
    assert "no Ansible output" in refusal_of(machine, output + "\n")
    for callback in ["log_plays", "tree"]:
        for host in ["192.0.2.10", "db-down"]:
            assert f"the {callback} callback" in refusal_of(machine, (machine.home / callback / host).read_text())


def test_one_command_that_is_run_again_is_another_run(machine, peers):
    output = peers.run(None, "web", "-m", "ping", program="ansible")
    runs = machine.json("import", machine.write("cron.log", output * 3))
    assert [run["status"] for run in runs] == ["succeeded"] * 3
