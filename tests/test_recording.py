"""Real playbooks, through the callback and the daemon, read back over HTTP."""

import json
import re
import subprocess
from collections import Counter

import pytest

from support import ROOT, eventually
from support.machine import recorded_uuids


def printed_recap(output):
    rows = re.findall(r"^(\S+) +: (ok=.*)$", output.rpartition("PLAY RECAP")[2], re.M)
    return {host: {name: int(count) for name, count in re.findall(r"(\w+)=(\d+)", row)} for host, row in rows}


def test_every_kind_of_result_is_recorded_as_ansible_counts_it(each_site_recording):
    run = each_site_recording.run
    daemon = each_site_recording.daemon
    assert (run["status"], run["recap_check"], run["source"]) == ("failed", "matches", "callback")
    assert {host["name"]: host["recap"] for host in daemon.list(f"/runs/{run['id']}/hosts")} == printed_recap(
        run["output"]
    )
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
    assert (loop["item_count"], loop["message"]) == (3, "Assertion failed\nitem != 'b' or idx != 2")
    assert len(daemon.result(run, task="Wait for the service", host="2001:db8::10")["retries"]) == 2
    handlers = [
        task["name"].rpartition(" : ")[2] for task in daemon.list(f"/runs/{run['id']}/tasks") if task["handler"]
    ]
    assert handlers == ["restart web", "reload proxy"]
    notices = [notice["text"] for notice in daemon.list(f"/runs/{run['id']}/notices")]
    assert (
        sum("The option legacy_mode is set on this host and will be ignored by the next" in text for text in notices)
        == 1
    )
    files = {file["path"].partition("/deploy/")[2] for file in daemon.list(f"/runs/{run['id']}/files")}
    assert {"site.yml", "roles/web/tasks/main.yml", "roles/web/handlers/main.yml", "tasks/extra.yml"} <= files
    assert list(each_site_recording.spool.iterdir()) == []


def test_the_console_output_of_a_run_gives_the_same_results(each_site_recording):
    run = each_site_recording.run
    daemon = each_site_recording.daemon
    [same] = daemon.request("POST", "/imports", run["output"]).json["items"]
    assert (same["id"], same["outcome"], same["source"]) == (run["id"], "unchanged", "callback")

    [parsed] = daemon.request("POST", "/imports", re.sub("playlog: .*\n", "", run["output"])).json["items"]
    assert (parsed["outcome"], parsed["recap_check"], parsed["counts"]) == ("created", "matches", run["counts"])
    assert daemon.outcomes(parsed) == daemon.outcomes(run)


def test_serial_batches_are_plays_of_their_own(each_ansible, daemon):
    run = each_ansible.record(daemon, "rolling.yml", status=2)
    assert run["recap_check"] == "matches"
    assert [(play["name"], play["batch"]) for play in daemon.list(f"/runs/{run['id']}/plays")] == [
        ("Rolling restart", 1),
        ("Rolling restart", 2),
    ]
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
    assert (
        outcomes["Fail inside", "192.0.2.10", "rescued"] == outcomes["Fail with no rescue", "192.0.2.10", "failed"] == 1
    )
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
    assert (run["playbook"], run["status"], run["recap_check"]) == (None, "failed", "matches")
    assert (run["counts"]["changed"], run["counts"]["unreachable"]) == (3, 1)
    assert (run["arguments"]["module_name"], run["arguments"]["module_args"]) == ("raw", "(withheld)")


def test_a_fatal_error_aborts_the_run_and_says_why(each_ansible, daemon):
    run = each_ansible.record(daemon, "abort.yml", status=1)
    assert (run["status"], run["recap_check"], run["counts"]["failed"]) == ("aborted", "absent", 1)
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
    assert (run["status"], run["recap_check"], run["name"], run["series"]) == (
        "succeeded",
        "matches",
        "deploy blue",
        "deploy blue",
    )
    assert run["labels"] == ["prod", "eu", "from-ara", "second"]
    assert (run["git_commit"], run["git_branch"], run["git_dirty"]) == (git("rev-parse", "HEAD"), "main", True)
    assert (run["ci_url"], run["host_limit"], run["tags"], run["check_mode"]) == (
        env["CI_JOB_URL"],
        "web",
        ["all"],
        False,
    )
    assert (run["playbook"], run["inventory"]) == (
        f"{each_ansible.folder}/details.yml",
        f"{each_ansible.folder}/inventory.yml",
    )
    assert (run["arguments"]["remote_user"], run["arguments"]["extra_vars"]) == ("deploy", "(withheld)")
    assert run["ansible_version"].startswith("2.") and run["python_version"].startswith("3.")
    assert run["git_remote"] == "https://git.example.invalid/deploy.git"
    assert run["user"] and run["controller"] and run["duration_ms"] > 0

    copied = daemon.result(run, task="Copy to the others")
    assert (copied["delegated_to"], copied["tags"], copied["line"]) == (
        "192.0.2.10, 2001:db8::10",
        ["cluster", "copy"],
        9,
    )
    assert copied["action"].endswith("command") and copied["path"] == run["playbook"] and copied["duration_ms"] > 0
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
    assert "planted" not in text and "legacy_mode" not in text
    [source] = [
        event["content"]
        for event in map(json.loads, text.splitlines())
        if event.get("path", "").endswith("hidden.yml") and "content" in event
    ]
    assert source.split("\n")[7:9] == ["    - name: Shown between", "      debug: {msg: in plain sight}"]
    assert source.endswith("      debug: {msg: also in plain sight}\n")
    assert (journal.stat().st_mode & 0o777, machine.spool.stat().st_mode & 0o777) == (0o600, 0o700)
    [run] = machine.json("import", journal)
    assert (run["status"], run["recap_check"], run["counts"]["ignored"]) == ("succeeded", "matches", 1)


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
    assert (run["check_mode"], run["series"], run["recap_check"]) == (True, "deploy blue (check)", "matches")


def test_a_run_can_be_queried_while_it_runs(ansible, daemon, machine):
    playbook = ansible.start(daemon.url, "waiting.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
    [run] = eventually(lambda: [run for run in daemon.list("/runs") if run["task_count"] == 2])
    assert (run["status"], run["ended_at"]) == ("running", None)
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
    assert huge["cut"] and huge["payload"]["stdout"].startswith("x" * 100_000) and huge["payload"]["rc"] == 0
    assert (run["recap_check"], daemon.result(run, task="Next")["cut"]) == ("matches", False)


def test_ansible_doc_lists_the_options(each_ansible):
    output = each_ansible.run("", "-t", "callback", "playlog", program="ansible-doc")
    for option in ("PLAYLOG_URL", "PLAYLOG_TOKEN", "PLAYLOG_LABELS", "PLAYLOG_SPOOL_DIR", "callback_playlog"):
        assert option in output


def test_the_callback_has_the_binarys_version(machine):
    version = machine.run("--version").stdout.split()[1]
    assert f'VERSION = "{version}"' in (ROOT / "callback_plugin/playlog.py").read_text()
