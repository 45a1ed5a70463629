"""Imports of what other tools wrote about a run, most of them beside our own recording of the same run."""

import json
import re
import shutil

import pytest

from support import SAMPLES, awx
from support.controller import Ansible
from support.environments import environment
from support.events import lines, playbook_events


@pytest.fixture
def peers(machine):
    return Ansible(machine, "peers")


@pytest.fixture(params=["navigator-1", "navigator"])
def each_navigator(request, machine):
    return Ansible(machine, request.param)


@pytest.fixture
def quick_events():
    return awx.runner_events((SAMPLES / "structured/runner.jsonl").read_text())


def upload(daemon, text):
    reply = daemon.request("POST", "/imports", text)
    assert reply.status == 200, reply.body
    return reply.json["items"]


def verdict(run):
    return run["outcome"], run["status"], run["recap_check"]


def handler_names(daemon, run):
    return [task["name"] for task in daemon.list(f"/runs/{run['id']}/tasks") if task["handler"]]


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
    assert handler_names(daemon, run) == handler_names(daemon, recorded) != []

    events = [json.loads(file.read_text()) for file in artifacts.glob("job1/job_events/*.json")]
    other_daemon = machine.serve("--db", "other.db")
    [from_awx] = upload(other_daemon, awx.downloaded(awx.pages(events, size=25)))
    assert verdict(from_awx) == ("created", "failed", "matches")
    assert other_daemon.outcomes(from_awx) == daemon.outcomes(recorded)


def remove_callback(ansible):
    shutil.rmtree(ansible.machine.home / ".ansible/plugins")
    (ansible.folder / "ansible.cfg").write_text("[defaults]\ninventory = inventory.yml\n")


def install_collection(ansible):
    roles = ansible.folder / "collections/ansible_collections/example/site/roles"
    shutil.copytree(ansible.folder / "roles", roles)


def check_oversized_run(daemon, run):
    assert verdict(run) == ("created", "failed", "matches")
    results = daemon.everything(run)["results"]
    assert [(result["task"], result["status"], result["cut"]) for result in results] == [
        ("Large change", "changed", True),
        ("Large look", "ok", True),
        ("Large loop", "changed", True),
        ("example.site.audit : Audit: record [state]", "ok", False),
        ("note the change", "ok", False),
        ("Large failure", "failed", True),
    ]
    assert handler_names(daemon, run) == ["note the change"]
    assert "no space left" in daemon.result(run, status="failed")["message"]


def test_results_that_runner_dropped_for_their_size_are_rebuilt_from_its_text(peers, daemon):
    remove_callback(peers)
    install_collection(peers)
    arguments = ["run", peers.folder, "-p", "oversized.yml", "--inventory", peers.folder / "inventory.yml", "--json"]
    output = peers.run(None, *arguments, program="ansible-runner", status=2)
    assert output.count('"res": {}') == 4
    [run] = upload(daemon, output)
    check_oversized_run(daemon, run)
    loop = daemon.result(run, task="Large loop")
    assert [(item["label"], item["status"]) for item in loop["items"]] == [("first", "ok"), ("second", "changed")]


def navigator_artifact(navigator, playbook, status, url=None):
    path = navigator.folder / "artifact.json"
    arguments = ["run", playbook, "--ee", "false", "--mode", "stdout", "--playbook-artifact-save-as", path]
    plugins = navigator.machine.home / ".ansible/plugins/callback"
    env = {"ANSIBLE_CALLBACK_PLUGINS": str(plugins), "PLAYLOG_FINAL_WAIT": "60"}
    navigator.run(url, *arguments, program="ansible-navigator", env=env, status=status)
    return path.read_text()


def test_a_navigator_artifact_gives_the_recorded_results(each_navigator, daemon):
    artifact = navigator_artifact(each_navigator, "site.yml", status=4, url=daemon.url)
    assert json.loads(artifact)["version"] == {"navigator-1": "1.0.0", "navigator": "2.0.0"}[each_navigator.version]
    recorded = daemon.get("/runs/last")
    assert [(run["id"], run["outcome"]) for run in upload(daemon, artifact)] == [(recorded["id"], "unchanged")]

    artifact = without_announcement(artifact)
    [half] = upload(daemon, artifact[: artifact.index("Wait for the service")])
    assert verdict(half) == ("created", "incomplete", "absent")
    [run] = upload(daemon, artifact)
    assert verdict(run) == ("updated", "failed", "matches")
    assert run["id"] == half["id"]
    assert run["unread_results"] is None
    assert run["playbook"].endswith("site.yml")
    assert run["time_source"] == "run"
    # An artifact has no skipped `meta` task.
    expected = {key: count for key, count in daemon.outcomes(recorded).items() if key[0] != "Conditional meta"}
    assert daemon.outcomes(run) == expected
    assert handler_names(daemon, run) == handler_names(daemon, recorded) != []
    assert daemon.result(run, task="Final check", status="failed")["message"] == "disk full on 2001:db8::10"
    assert [run["outcome"] for run in upload(daemon, artifact)] == ["unchanged"]


def test_a_navigator_artifact_of_a_broken_playbook_has_its_error(each_navigator, daemon):
    remove_callback(each_navigator)
    [run] = upload(daemon, navigator_artifact(each_navigator, "typo.yml", status=4))
    assert run["status"] == "aborted"
    assert "typo.yml" in run["error"]


def test_results_that_a_navigator_artifact_dropped_are_rebuilt_from_its_text(machine, daemon):
    navigator = Ansible(machine, "navigator")
    remove_callback(navigator)
    install_collection(navigator)
    [run] = upload(daemon, navigator_artifact(navigator, "oversized.yml", status=2))
    check_oversized_run(daemon, run)


def test_a_navigator_artifact_of_an_unknown_version_is_refused(machine):
    artifact = json.loads((SAMPLES / "structured/navigator-2.json").read_text()) | {"version": "3.0.0"}
    done = machine.run("import", "-", stdin=json.dumps(artifact).encode(), status=1)
    assert "ansible-navigator artifact whose version is neither 1 nor 2" in done.stderr


def test_a_navigator_run_whose_callback_prints_no_recap_is_not_called_aborted(daemon):
    artifact = json.loads((SAMPLES / "structured/navigator-2.json").read_text())
    artifact["stdout"] = ["web-01 | SUCCESS => {}", "2001:db8::10 | FAILED! => {}"]
    [run] = upload(daemon, json.dumps(artifact))
    assert verdict(run) == ("created", "failed", "absent")
    assert run["unread_results"]["first_text"] == 'its "stdout" has no recap'


def test_a_job_that_kept_only_the_data_of_failures_has_its_printed_recap(daemon, quick_events):
    for event in quick_events:
        if event["event"] != "runner_on_failed":
            event["event_data"] = {}
    [run] = upload(daemon, json.dumps(quick_events))
    assert verdict(run) == ("created", "failed", "partial")
    assert run["unread_results"]["count"] == 8


def test_awx_pages_are_read_in_any_order_and_may_overlap(daemon, quick_events):
    first, second, third = awx.pages(quick_events)
    [run] = upload(daemon, awx.downloaded([third, first, second, first]))
    assert verdict(run) == ("created", "failed", "matches")
    assert (run["playbook"], run["job_template"], run["time_source"]) == ("quick.yml", "Nightly", "run")
    assert daemon.result(run, status="failed")["host"] == "2001:db8::10"
    [again] = upload(daemon, json.dumps(awx.pages(quick_events, size=200)[0], indent=4))
    assert (again["id"], again["outcome"]) == (run["id"], "unchanged")


@pytest.mark.parametrize(("kept", "missing"), [([0], "11 to 30"), ([0, 2], "11 to 20"), ([2], "1 to 20")])
def test_a_job_that_lacks_pages_says_so_until_they_are_imported(daemon, quick_events, kept, missing):
    pages = awx.pages(quick_events)
    [part] = upload(daemon, awx.downloaded(pages[index] for index in kept))
    assert part["recap_check"] != "matches"
    assert part["unread_results"]["first_text"] == f"the job's events {missing} are missing"

    [whole] = upload(daemon, awx.downloaded(pages))
    assert verdict(whole) == ("updated", "failed", "matches")
    assert (whole["id"], whole["unread_results"]) == (part["id"], None)
    [again] = upload(daemon, awx.downloaded(pages[index] for index in kept))
    assert verdict(again) == ("unchanged", "failed", "matches")


def test_the_pages_of_two_jobs_give_two_runs(daemon, quick_events):
    playbook_uuid = quick_events[0]["uuid"]
    other_events = json.loads(json.dumps(quick_events).replace(playbook_uuid, playbook_uuid[::-1]))
    pairs = zip(awx.pages(quick_events, job=1), awx.pages(other_events, job=2), strict=True)
    runs = upload(daemon, awx.downloaded(page for pair in pairs for page in pair))
    assert [verdict(run) for run in runs] == [("created", "failed", "matches")] * 2


def test_each_playbook_of_a_zuul_job_is_a_run(daemon):
    text = (SAMPLES / "structured/zuul.json").read_text()
    # Zuul adds each playbook to the file when it ends.
    [early] = upload(daemon, json.dumps(json.loads(text)[:1]))
    prepare, check = upload(daemon, text)
    assert (prepare["id"], *verdict(prepare)) == (early["id"], "unchanged", "succeeded", "matches")
    assert verdict(check) == ("created", "failed", "matches")
    assert [prepare["playbook"], check["playbook"]] == ["example.org/deploy/pre.yml", "example.org/deploy/quick.yml"]
    audit = daemon.result(prepare)
    assert (audit["task"], audit["role"], audit["action"]) == ("audit : Audit: record [state]", "audit", "set_fact")
    assert daemon.result(check, status="failed")["message"].startswith("Assertion failed")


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
