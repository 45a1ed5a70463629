"""Real playbooks, through the callback and the daemon, read back over HTTP."""

import json
import re
import subprocess
from collections import Counter

import pytest

from support import ROOT, eventually
from support.controller import recorded_uuids

# Matches a row of the recap, such as "web-01   : ok=3  changed=1", and captures the host and the counters.
RECAP_ROW = re.compile(r"^(\S+) +: (ok=.*)$", re.M)
# Matches one counter, such as "changed=1".
RECAP_COUNTER = re.compile(r"(\w+)=(\d+)")


def printed_recap(output):
    """Returns each host's counters from the last recap in Ansible's output."""
    recap = {}
    for host, counters in RECAP_ROW.findall(output.rpartition("PLAY RECAP")[2]):
        recap[host] = {name: int(count) for name, count in RECAP_COUNTER.findall(counters)}
    return recap


def test_every_kind_of_result_is_recorded_as_ansible_counts_it(each_site_recording):
    run = each_site_recording.run
    daemon = each_site_recording.daemon
    assert run["status"] == "failed"
    assert run["recap_check"] == "matches"
    assert run["source"] == "callback"
    stored_recap = {host["name"]: host["recap"] for host in daemon.list(f"/runs/{run['id']}/hosts")}
    assert stored_recap == printed_recap(run["output"])
    outcomes = daemon.outcomes(run)
    for expected in [
        ("Probe, tolerating unreachable", "db-down", "ignored"),
        ("Probe", "db-down", "unreachable"),
        ("Risky step", "192.0.2.10", "rescued"),
        ("Changed and failed, ignored", "web-01", "ignored"),
        ("web : Render configuration", "web-01", "changed"),
        ("Final check", "2001:db8::10", "failed"),
    ]:
        assert outcomes[expected] == 1, expected
    assert outcomes["Include per vhost", "web-01", "ok"] == 2

    loop = daemon.result(run, task="Loop with a failing item", status="failed")
    assert [(item["label"], item["status"]) for item in loop["items"]] == [("a", "ok"), ("b", "failed"), ("c", "ok")]
    assert loop["item_count"] == 3
    assert loop["message"] == "Assertion failed\nitem != 'b' or idx != 2"
    assert len(daemon.result(run, task="Wait for the service", host="2001:db8::10")["retries"]) == 2
    tasks = daemon.list(f"/runs/{run['id']}/tasks")
    handlers = [task["name"].rpartition(" : ")[2] for task in tasks if task["handler"]]
    assert handlers == ["restart web", "reload proxy"]
    notices = [notice["text"] for notice in daemon.list(f"/runs/{run['id']}/notices")]
    warning = "The option legacy_mode is set on this host and will be ignored by the next"
    assert sum(warning in text for text in notices) == 1
    files = {file["path"].partition("/deploy/")[2] for file in daemon.list(f"/runs/{run['id']}/files")}
    assert {"site.yml", "roles/web/tasks/main.yml", "roles/web/handlers/main.yml", "tasks/extra.yml"} <= files
    assert list(each_site_recording.spool.iterdir()) == []


def test_the_console_output_of_a_run_gives_the_same_results(each_site_recording):
    run = each_site_recording.run
    daemon = each_site_recording.daemon
    [same] = daemon.request("POST", "/imports", run["output"]).json["items"]
    assert same["id"] == run["id"]
    assert same["outcome"] == "unchanged"
    assert same["source"] == "callback"

    [parsed] = daemon.request("POST", "/imports", re.sub("playlog: .*\n", "", run["output"])).json["items"]
    assert parsed["outcome"] == "created"
    assert parsed["recap_check"] == "matches"
    assert parsed["counts"] == run["counts"]
    assert daemon.outcomes(parsed) == daemon.outcomes(run)


def test_serial_batches_are_plays_of_their_own(each_ansible, daemon):
    run = each_ansible.record(daemon, "rolling.yml", status=2)
    assert run["recap_check"] == "matches"
    plays = daemon.list(f"/runs/{run['id']}/plays")
    assert [(play["name"], play["batch"]) for play in plays] == [("Rolling restart", 1), ("Rolling restart", 2)]
    batches = {(result["host"], result["play_number"]) for result in daemon.list(f"/runs/{run['id']}/results")}
    assert batches == {("web-01", 1), ("192.0.2.10", 2), ("2001:db8::10", 2)}


def test_results_find_their_task_under_the_free_strategy(each_ansible, daemon):
    run = each_ansible.record(daemon, "free.yml", status=4)
    assert run["recap_check"] == "matches"
    [loop] = daemon.list(f"/runs/{run['id']}/tasks", task="Slow loop")
    assert loop["counts"]["changed"] == 3
    same_name = daemon.list(f"/runs/{run['id']}/results", task="Same name", status=["failed", "ignored"])
    assert {(result["host"], result["status"], result["line"]) for result in same_name} == {
        ("192.0.2.10", "ignored", 19),
        ("2001:db8::10", "failed", 23),
    }


def test_nested_rescues_follow_ansibles_own_count(each_ansible, daemon):
    run = each_ansible.record(daemon, "rescues.yml", status=2)
    assert run["recap_check"] == "matches", run["recap_differences"]
    outcomes = daemon.outcomes(run)
    assert outcomes["Fail inside", "192.0.2.10", "rescued"] == 1
    assert outcomes["Fail with no rescue", "192.0.2.10", "failed"] == 1
    assert outcomes["Include a missing file", "2001:db8::10", "ok"] == 0
    assert outcomes["Fail after the missing file", "2001:db8::10", "failed"] == 0


def test_each_playbook_of_a_command_is_a_run_judged_by_what_it_adds(each_ansible, daemon):
    output = each_ansible.run(daemon.url, "nested.yml", "quick.yml", status=2, env={"PLAYLOG_FINAL_WAIT": "60"})
    runs = [daemon.get(f"/runs/{uuid}") for uuid in recorded_uuids(output)]
    summary = [(run["status"], run["recap_check"], sum(run["counts"].values())) for run in runs]
    assert summary == [("succeeded", "matches", 15), ("failed", "matches", 9)]

    parsed = daemon.request("POST", "/imports", re.sub("playlog: .*\n", "", output)).json["items"]
    assert [(run["status"], run["recap_check"], sum(run["counts"].values())) for run in parsed] == summary


def test_an_ad_hoc_command_is_a_run(each_ansible, daemon):
    env = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}
    run = each_ansible.record(daemon, "all", "-m", "raw", "-a", "true # planted", program="ansible", env=env, status=4)
    assert run["playbook"] is None
    assert run["status"] == "failed"
    assert run["recap_check"] == "matches"
    assert run["counts"]["changed"] == 3
    assert run["counts"]["unreachable"] == 1
    assert run["arguments"]["module_name"] == "raw"
    assert run["arguments"]["module_args"] == "(withheld)"


def test_a_fatal_error_aborts_the_run_and_says_why(each_ansible, daemon):
    run = each_ansible.record(daemon, "abort.yml", status=1)
    assert run["status"] == "aborted"
    assert run["recap_check"] == "absent"
    assert run["counts"]["failed"] == 1
    assert "'no such handler' was not found" in run["error"]


def test_a_run_has_its_context_and_a_result_its_details(each_ansible, daemon):
    def git(*arguments):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
        return subprocess.check_output(command, cwd=each_ansible.folder, text=True).strip()

    git("init", "-qb", "main")
    git("remote", "add", "origin", "https://ci:planted@git.example.invalid/deploy.git")
    git("commit", "-qm", "Start", "--allow-empty")
    env = {"PLAYLOG_LABELS": "prod, eu", "CI_JOB_URL": "https://ci.example.invalid/7", "PLANTED": "planted-environment"}
    run = each_ansible.record(
        daemon, "details.yml", "--diff", "-e", "key=planted-extra", "-l", "web", "-u", "deploy", env=env
    )
    assert run["status"] == "succeeded"
    assert run["recap_check"] == "matches"
    assert run["name"] == "deploy blue"
    assert run["series"] == "deploy blue"
    assert run["labels"] == ["prod", "eu", "from-ara", "second"]
    assert run["git_commit"] == git("rev-parse", "HEAD")
    assert run["git_branch"] == "main"
    assert run["git_dirty"] is True
    assert run["ci_url"] == env["CI_JOB_URL"]
    assert run["host_limit"] == "web"
    assert run["tags"] == ["all"]
    assert run["check_mode"] is False
    assert run["playbook"] == f"{each_ansible.folder}/details.yml"
    assert run["inventory"] == f"{each_ansible.folder}/inventory.yml"
    assert run["arguments"]["remote_user"] == "deploy"
    assert run["arguments"]["extra_vars"] == "(withheld)"
    assert run["ansible_version"].startswith("2.")
    assert run["python_version"].startswith("3.")
    assert run["git_remote"] == "https://git.example.invalid/deploy.git"
    assert run["user"]
    assert run["controller"]
    assert run["duration_ms"] > 0

    copied = daemon.result(run, task="Copy to the others")
    assert copied["delegated_to"] == "192.0.2.10, 2001:db8::10"
    assert copied["tags"] == ["cluster", "copy"]
    assert copied["line"] == 9
    assert copied["action"].endswith("command")
    assert copied["path"] == run["playbook"]
    assert copied["duration_ms"] > 0
    assert [item["payload"].get("stdout") for item in copied["items"]] == [None, "192.0.2.10", "2001:db8::10"]
    assert "\n+port = 81\n" in daemon.result(run, task="Write a file")["diff"]
    assert re.fullmatch("nul \0 and . and <b>", daemon.result(run, task="Print odd things")["payload"]["stdout"])
    assert daemon.result(run, task="Keep odd values")["payload"]["ansible_facts"] == {
        "day": "2024-05-01",
        "nothing": None,
    }
    records = {(record["key"], record["host"]): record["value"] for record in daemon.list(f"/runs/{run['id']}/records")}
    assert records == {("release", None): "1.2.3", ("restarts", "web-01"): 2}
    assert daemon.get("/hosts/web-01")["facts"]["ansible_system"] == "Linux"
    assert daemon.get(f"/runs/{run['id']}/files/1")["content"] == (each_ansible.folder / "details.yml").read_text()
    assert "planted" not in json.dumps(daemon.everything(run))


def test_nothing_under_no_log_is_written(each_ansible, machine):
    each_ansible.run("http://127.0.0.1:1", "hidden.yml", "--diff")
    [journal] = machine.spool.iterdir()
    text = journal.read_text()
    assert "planted" not in text
    assert "legacy_mode" not in text
    events = [json.loads(line) for line in text.splitlines()]
    files = [event for event in events if "content" in event]
    [source] = [file["content"] for file in files if file.get("path", "").endswith("hidden.yml")]
    assert source.split("\n")[7:9] == ["    - name: Shown between", "      debug: {msg: in plain sight}"]
    assert source.endswith("      debug: {msg: also in plain sight}\n")
    assert journal.stat().st_mode & 0o777 == 0o600
    assert machine.spool.stat().st_mode & 0o777 == 0o700
    [run] = machine.json("import", journal)
    assert run["status"] == "succeeded"
    assert run["recap_check"] == "matches"
    assert run["counts"]["ignored"] == 1


@pytest.mark.parametrize("left_out", ["facts", "files", "payloads"])
def test_options_leave_things_out(ansible, daemon, left_out):
    with (ansible.folder / "ansible.cfg").open("a") as config:
        config.write(f"[callback_playlog]\nrecord_{left_out} = false\n")
    run = ansible.record(daemon, "details.yml", "--check")
    kept = {
        "facts": daemon.get("/hosts/web-01")["facts"] is not None,
        "files": daemon.list(f"/runs/{run['id']}/files") != [],
        "payloads": daemon.result(run, task="Keep odd values")["payload"] is not None,
    }
    assert kept == {"facts": left_out == "files", "files": left_out != "files", "payloads": left_out != "payloads"}
    assert run["check_mode"] is True
    assert run["series"] == "deploy blue (check)"
    assert run["recap_check"] == "matches"


def test_a_run_can_be_queried_while_it_runs(ansible, daemon, machine):
    playbook = ansible.start(daemon.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    [run] = eventually(lambda: [run for run in daemon.list("/runs") if run["task_count"] == 2])
    assert run["status"] == "running"
    assert run["ended_at"] is None
    assert Counter(result["task"] for result in daemon.list("/results")) == {"Before": 3}
    machine.write("go", "")
    assert playbook.wait() == 0
    assert daemon.get("/runs/last")["status"] == "succeeded"


def test_a_huge_result_is_cut_rather_than_costing_its_run(ansible, daemon):
    (ansible.folder / "huge.yml").write_text(
        "- hosts: web-01\n  gather_facts: false\n  tasks:\n"
        "    - {name: Huge, raw: head -c 20000000 /dev/zero | tr '\\0' x}\n    - {name: Next, raw: 'true'}\n"
    )
    run = ansible.record(daemon, "huge.yml")
    huge = daemon.result(run, task="Huge")
    assert huge["cut"]
    assert huge["payload"]["stdout"].startswith("x" * 100_000)
    assert huge["payload"]["rc"] == 0
    assert run["recap_check"] == "matches"
    assert daemon.result(run, task="Next")["cut"] is False


def test_ansible_doc_lists_the_options(each_ansible):
    output = each_ansible.run("", "-t", "callback", "playlog", program="ansible-doc")
    for option in ("PLAYLOG_URL", "PLAYLOG_TOKEN", "PLAYLOG_LABELS", "PLAYLOG_SPOOL_DIR", "callback_playlog"):
        assert option in output


def test_the_callback_has_the_binarys_version(machine):
    version = machine.run("--version").stdout.split()[1]
    assert f'VERSION = "{version}"' in (ROOT / "callback_plugin/playlog.py").read_text()
