"""Imports of what real ansible-runner, ARA and the JSON callbacks wrote, beside our own recording of the same run."""

import re

import pytest

from support.api import lines, playbook_events
from support.environments import environment
from support.machine import Ansible


@pytest.fixture
def peers(machine):
    return Ansible(machine, "peers")


def without_announcement(output):
    """Removes the callback's "playlog: recording URL", by which an import would recognise the recorded run."""
    return re.sub(r"playlog: recording \S+?/runs/[0-9a-f-]+", "", output)


@pytest.mark.parametrize(("callback", "playbook", "status"), [("json", "rolling.yml", 2), ("jsonl", "free.yml", 4)])
def test_json_callbacks_are_read_amid_warnings(peers, daemon, callback, playbook, status):
    env = {"ANSIBLE_STDOUT_CALLBACK": f"ansible.posix.{callback}"}
    recorded = peers.record(daemon, playbook, status=status, env=env)
    text = "[WARNING]: first\n" + without_announcement(recorded["output"]) + "[WARNING]: last\n"
    [run] = daemon.request("POST", "/imports", text).json["items"]
    assert run["outcome"] == "created"
    assert run["status"] == "failed"
    assert run["recap_check"] == "matches"
    assert run["time_source"] == "run"
    assert run["counts"] == recorded["counts"]
    assert daemon.list(f"/runs/{run['id']}/notices")[0]["text"] == "first"
    assert daemon.request("POST", "/imports", text).json["items"][0]["outcome"] == "unchanged"


def test_a_runner_artifact_folder_gives_the_recorded_results(peers, daemon, machine):
    arguments = ["run", peers.folder, "-p", "site.yml", "-i", "job1", "--inventory", peers.folder / "inventory.yml"]
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(machine.home / ".ansible/plugins/callback"), "PLAYLOG_FINAL_WAIT": "60"}
    peers.run(daemon.url, *arguments, program="ansible-runner", env=env, status=4)
    recorded = daemon.get("/runs/last")
    artifacts = peers.folder / "artifacts"
    assert [(run["id"], run["outcome"]) for run in machine.json("import", artifacts)] == [(recorded["id"], "unchanged")]

    for event in artifacts.glob("job1/job_events/*.json"):
        event.write_text(without_announcement(event.read_text()))
    [run] = machine.json("import", artifacts)
    assert run["source"] == "runner"
    assert run["playbook"] == "site.yml"
    assert run["recap_check"] == "matches"
    assert run["outcome"] == "created"
    assert daemon.outcomes(run) == daemon.outcomes(recorded)
    waited = daemon.result(run, task="Wait for the service", host="2001:db8::10")
    assert waited["retry_count"] == 2
    assert waited["line"] == 50
    assert waited["action"] == "ansible.builtin.set_fact"
    loop = daemon.result(run, task="Loop with a failing item", status="failed")
    assert [item["status"] for item in loop["items"]] == ["ok", "failed", "ok"]


def test_an_ara_database_is_read_whole_and_left_untouched(peers, daemon, machine):
    plugins = next(environment("peers").glob("lib/*/site-packages/ara/plugins"))
    env = {
        "ANSIBLE_CALLBACK_PLUGINS": f"{plugins}/callback:{machine.home}/.ansible/plugins/callback",
        "ANSIBLE_ACTION_PLUGINS": f"{plugins}/action",
    }
    playbook = peers.folder / "details.yml"
    # ARA loses a result that holds NaN.
    playbook.write_text(playbook.read_text().replace(".nan", "0") + "    - ara_record: {key: ticket, value: OPS-7}\n")
    recorded = [
        peers.record(daemon, name, status=status, env=env)
        for name, status in (("site.yml", 4), ("rolling.yml", 2), ("details.yml", 0), ("abort.yml", 1))
    ]
    database = machine.home / ".ara/server/ansible.sqlite"
    before = database.read_bytes()
    runs = machine.json("import", database)
    site, rolling, details, _ = runs
    assert database.read_bytes() == before
    assert [(run["source"], run["status"], run["recap_check"]) for run in runs] == [
        ("ara", "failed", "matches"),
        ("ara", "failed", "matches"),
        ("ara", "succeeded", "matches"),
        ("ara", "incomplete", "absent"),
    ]
    for run, own in zip(runs, recorded, strict=True):
        assert run["counts"] == own["counts"]
        assert run["playbook"] == own["playbook"]
        assert run["ansible_version"] == own["ansible_version"]
    assert daemon.outcomes(site) == daemon.outcomes(recorded[0])
    batches = {(result["host"], result["play_number"]) for result in daemon.list(f"/runs/{rolling['id']}/results")}
    assert batches == {("web-01", 1), ("192.0.2.10", 2), ("2001:db8::10", 2)}
    assert "from-ara" in details["labels"]
    records = daemon.list(f"/runs/{details['id']}/records")
    assert [(record["key"], record["value"]) for record in records] == [("ticket", "OPS-7")]
    assert daemon.get(f"/runs/{details['id']}/files/1")["content"] == (peers.folder / "details.yml").read_text()
    assert daemon.result(details, task="Gathering Facts")["payload"]["ansible_facts"]["ansible_system"] == "Linux"
    assert {run["outcome"] for run in machine.json("import", database)} == {"unchanged"}
    assert "another program's tables" in machine.run("runs", "--db", database, status=1).stderr
    assert database.read_bytes() == before


def test_a_torn_journal_is_imported_and_later_completed(machine, api):
    events = playbook_events({"Ping": {"web1": "ok", "web2": "ok"}}, uuid="7b0e4a52-0d0c-4f5e-9d5b-3a1c2f6e8a90")
    journal = lines(events).encode()

    def upload(body):
        runs = machine.json("import", "-", "--url", api.url, stdin=body)
        return [(run["outcome"], run["status"], run["counts"]["ok"]) for run in runs]

    assert upload(journal[: journal.index(b"web2")]) == [("created", "incomplete", 1)]
    assert api.send(events[0]["uuid"], events[4:5], first=5).json == {"acked": 5}
    assert upload(journal + journal[:-300]) == [("updated", "succeeded", 2), ("unchanged", "succeeded", 2)]
    assert "line 3" in machine.run("import", "-", stdin=journal.replace(b'"play": 1', b'"play": }'), status=1).stderr


def test_an_unknown_event_in_a_journal_is_reported(machine):
    events = [*playbook_events({}, finish=False, uuid="7b0e4a52-0d0c-4f5e-9d5b-3a1c2f6e8a90"), {"type": "Result"}]
    assert ":3: not understood" in machine.run("import", "-v", "-", stdin=lines(events).encode()).stderr
