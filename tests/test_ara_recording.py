"""ARA's own callback and actions record into playlog, and playbooks that use those actions run beside playlog's."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ara, eventually
from support.balancer import balancer
from support.controller import Ansible
from support.events import playbook_events
from support.teams import client
from support.webhooks import WebhookReceiver

RECORDS = [("ticket", "OPS-8", "text"), ("site", "https://example.org", "url"), ("ports", [80, 443], "list")]


@pytest.fixture
def peers(machine):
    return Ansible(machine, "peers")


def records_of(api, run):
    return [(one["key"], one["value"], one["value_type"]) for one in api.list(f"/runs/{run['id']}/records")]


def test_four_playbooks_at_once_through_two_daemons_lose_nothing(machine, peers, db):
    daemons = [machine.serve("--db", db) for _ in range(2)]
    hosts = ",".join(f"host{number}" for number in range(6))
    tasks = [{"name": f"Step {number}", "debug": {"msg": "{{ inventory_hostname }}"}} for number in range(5)]
    tasks.append({"block": [{"fail": {}}], "rescue": [{"ara_record": {"key": "rescued", "value": "yes"}}]})
    play = {"hosts": "all", "gather_facts": False, "connection": "local", "tasks": tasks}
    machine.write("both.yml", json.dumps([play | {"serial": 3}, play | {"strategy": "free"}]))

    with balancer(daemons) as front, ThreadPoolExecutor(4) as pool:

        def record(threads):
            ara.record(peers, front.url + "/ara", machine.home / "both.yml", "-i", hosts, threads=threads)

        list(pool.map(record, [0, 2, 4, 4]))

    runs = daemons[0].list("/runs")
    assert len(runs) == 4
    for run in runs:
        assert (run["status"], run["recap_check"], run["task_count"]) == ("succeeded", "matches", 3 * 7)
        assert (run["counts"]["rescued"], sum(run["counts"].values())) == (12, 12 * 7)
        assert records_of(daemons[1], run) == [("rescued", "yes", "text")]
        for result in daemons[1].list(f"/runs/{run['id']}/results", task="Step *"):
            assert result["message"] == result["host"]
            assert result["play_number"] in (3, 1 if result["host"] < "host3" else 2)


def test_the_actions_of_many_hosts_at_once_get_their_own_replies(machine, peers, daemon):
    hosts = [f"host{number}" for number in range(8)]
    tasks = [{"ara_record": {"key": "{{ inventory_hostname }}", "value": "x"}}, {"ara_playbook": {}}]
    playbook = machine.write("all.yml", json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    ara.record(peers, daemon.url + "/ara", playbook, "-i", ",".join(hosts))
    [run] = daemon.list("/runs")
    assert (run["status"], sorted(record[0] for record in records_of(daemon, run))) == ("succeeded", hosts)
    assert "is a playlog daemon" in machine.run("import", "--ara", daemon.url + "/ara", status=1).stderr


def test_retry_says_what_ara_left_out_or_renamed(machine, peers, daemon):
    playbook = machine.write(
        "one.yml", json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [{"fail": {}}]}])
    )
    env = {"ARA_IGNORED_ARGUMENTS": "inventory", "ARA_LOCALHOST_AS_HOSTNAME": "true"}
    ara.record(peers, daemon.url + "/ara", playbook, env=env, status=2)
    retry = daemon.get("/runs/1/retry")
    assert "--inventory" not in retry["command"]
    assert "Give --inventory again" in str(retry["notes"]) and "put localhost in the limit" in str(retry["notes"])


def test_a_token_that_may_only_write_is_enough_for_the_callback_and_its_actions(machine, peers):
    db = machine.home / "history.db"
    daemon = machine.serve("--db", db)
    writer = client(machine, daemon, db, "ci", "--team", "blue", scope="write")
    reader = client(machine, daemon, db, "reader", "--team", "blue", scope="read")
    playbook = peers.folder / "annotated.yml"
    more = """
    - {ara_playbook: {}, register: own, run_once: true}
    - {debug: {msg: "{{ lookup('ara_api', '/api/v1/playbooks/' ~ own.playbook.id).name }}"}, run_once: true}
    - {raw: "echo mysql --password=hunter2hunter2", run_once: true}
    - {ara_record: {key: db_password, value: hunter2hunter2}, run_once: true}
"""
    playbook.write_text(playbook.read_text() + more)
    output = ara.record(peers, daemon.url + "/ara", playbook, token=writer.token, threads=4)
    assert '"msg": "release"' in output

    [run] = reader.list("/runs")
    assert (run["source"], run["team"], run["submitted_by"], run["name"]) == ("ara", "blue", "ci", "release")
    assert {"deploy", "os:Linux"} <= set(run["labels"]) and "running" not in run["labels"]
    assert records_of(reader, run) == [*RECORDS, ("db_password", "********", "text")]
    assert "hunter2" not in json.dumps(reader.result(run, action="raw"))

    # Once the run has ended, its sender can neither read it nor change it.
    sender = ara.AraApi(daemon.url + "/ara", writer.token)
    sender.expect(403, "GET", f"playbooks/{run['id']}")
    assert sender.list("records", playbook=run["id"]) == []
    sender.expect(403, "PATCH", f"playbooks/{run['id']}", {"labels": []})
    sender.expect(403, "POST", "records", {"playbook": run["id"], "key": "ticket", "type": "text", "value": "x"})
    refusal = ara.AraApi(daemon.url + "/ara").request("GET", "playbooks")
    assert (refusal.status, refusal.headers["WWW-Authenticate"][:5]) == (401, "Basic")
    assert "ARA_API_PASSWORD" in refusal.json["detail"]
    assert sender.api.request("POST", "/imports", "x").status == 401


def test_each_playbook_of_one_command_has_its_own_hosts_and_recap(machine, peers, daemon):
    first = machine.write("first.yml", "- {hosts: web, gather_facts: false, tasks: [debug: {}]}")
    second = machine.write("second.yml", "- {hosts: web-01, gather_facts: false, tasks: [debug: {}]}")
    own = peers.record(daemon, "rescues.yml", status=2)
    ara.record(peers, daemon.url + "/ara", first, second, "rescues.yml", status=2)

    third, second, first, _ = daemon.list("/runs")
    assert [(run["status"], run["recap_check"], run["host_count"]) for run in (first, second, third)] == [
        ("succeeded", "matches", 3),
        ("succeeded", "matches", 1),
        ("failed", "matches", 3),
    ]

    def failures(run):
        return {key for key in daemon.outcomes(run) if key[2] in ("failed", "rescued") and key[1] != "2001:db8::10"}

    assert failures(third) == failures(own)
    assert ara.AraApi(daemon.url + "/ara").list("hosts", playbook=second["id"])[0]["ok"] == 1


@pytest.mark.parametrize(("version", "role_count"), [("2.17.4", 0), ("2.18.0", 1)])
def test_includes_are_counted_as_the_recap_counts_them(daemon, version, role_count):
    api = ara.AraApi(daemon.url + "/ara")
    ids = api.begin(ansible_version=version)
    items = [{"item": "a"}, {"item": "b", "skipped": True}, {"item": "c"}]
    for action, content in [("include_tasks", {"results": items}), ("ansible.builtin.include_role", {})]:
        task = api.post("tasks", **ids, action=action)["id"]
        api.post("results", **ids | {"task": task}, status="ok", content=content)
    api.patch("hosts", ids["host"], ok=2 + role_count)
    api.patch("playbooks", 1, status="completed")
    assert (daemon.get("/runs/1")["recap_check"], daemon.get("/runs/1")["counts"]["ok"]) == ("matches", 2 + role_count)


def test_an_ad_hoc_command_and_a_file_that_is_not_saved(machine, peers, daemon):
    server = daemon.url + "/ara"
    loads_callbacks = {"ANSIBLE_LOAD_CALLBACK_PLUGINS": "1"}
    ara.record(peers, server, "web-01", "-m", "raw", "-a", "true", program="ansible", env=loads_callbacks, threads=2)
    assert ara.AraApi(server).get("playbooks/1")["path"] == "Ad-Hoc: raw: true"
    assert (daemon.get("/runs/1")["playbook"], daemon.get("/runs/1")["status"]) == (None, "succeeded")

    ara.AraApi(server).begin("Ad-Hoc: shell: mysql --password=hunter2hunter2")
    assert "hunter2" not in json.dumps(daemon.everything(daemon.get("/runs/2")))

    ara.record(peers, server, "nested.yml", env={"ARA_IGNORED_FILES": "nested"})
    run = daemon.get("/runs/3")
    assert run["recap_check"] == "matches"
    assert not [file for file in daemon.list("/runs/3/files") if "nested" in file["path"]]
    assert any("nested" in task["path"] for task in daemon.list("/runs/3/tasks"))


def test_a_long_task_leaves_the_run_live_and_ctrl_c_aborts_it(machine, peers):
    daemon = machine.serve("--incomplete-after", 1)
    process = peers.start(None, "waiting.yml", env=ara.callback_env(daemon.url + "/ara"))
    eventually((machine.home / "waiting").exists)
    silent = daemon.add(playbook_events({}, finish=False))
    eventually(lambda: daemon.get(f"/runs/{silent['id']}")["status"] == "incomplete")
    assert (daemon.get("/runs/1")["status"], daemon.get("/runs/1")["counts"]["ok"]) == ("running", 3)
    api = ara.AraApi(daemon.url + "/ara")
    assert [task["name"] for task in api.list("tasks", status="running")] == ["Wait"]

    process.send_signal(signal.SIGINT)
    (machine.home / "go").touch()
    process.communicate(timeout=60)
    assert daemon.get("/runs/1")["status"] == "aborted"
    assert api.get("playbooks/1")["status"] == "expired"


def test_a_run_that_is_silent_for_a_day_is_incomplete_until_it_goes_on(machine, db, sql):
    daemon = machine.serve("--db", db, "--incomplete-after", 1)
    api = ara.AraApi(daemon.url + "/ara")
    ids = api.begin()
    sql("UPDATE runs SET heard_at = heard_at - 25 * 3600 * 1000")
    eventually(lambda: daemon.get("/runs/1")["status"] == "incomplete")
    assert api.finish(ids)["status"] == "completed"


def test_failures_and_recoveries_are_announced(machine):
    with WebhookReceiver() as receiver:
        api = ara.AraApi(machine.serve("--webhook", receiver.url).url + "/ara")
        api.finish(api.begin(), "failed", msg="disk full")
        assert "disk full" in str(receiver.next_accepted())
        api.finish(api.begin())
        assert receiver.next_accepted()["event"] == "recovered"


def test_good_news_is_not_made_up_from_requests_that_were_lost(api, sql):
    client = ara.AraApi(api.url + "/ara")
    lost_result = client.begin()
    client.patch("hosts", lost_result["host"], ok=2)
    client.post("results", **lost_result, status="ok")
    client.patch("playbooks", 1, status="completed")
    assert api.get("/runs/1")["recap_check"] == "partial"

    client.post("results", **client.begin(), status="ok")
    assert client.patch("playbooks", 2, status="failed")["status"] == "failed"
    assert "none of its failures arrived" in api.get("/runs/2")["error"]

    # A thread may still be sending when the signal's handler ends the run.
    interrupted = client.begin()
    client.patch("playbooks", 3, status="expired", ended="2024-05-01T09:00:00+00:00")
    client.post("results", **interrupted, status="failed")
    assert (api.get("/runs/3")["status"], api.get("/runs/3")["counts"]["failed"]) == ("aborted", 1)
    sql("UPDATE runs SET heard_at = heard_at - 3600 * 1000")
    client.expect(400, "PATCH", "playbooks/3", {"status": "completed"})


def test_expire_prune_and_delete_work_on_any_run_and_the_rest_is_refused(machine, api):
    server = api.url + "/ara"
    client = ara.AraApi(server)
    old = api.add(playbook_events({"Ping": {"web1": "ok"}}))
    running = api.add(playbook_events({}, at="2100-01-01T00:00:00Z", finish=False))
    stuck = client.begin()
    client.finish(client.begin())
    [result] = client.list("results", playbook=4)

    lines = ["expire --hours 1 --confirm", "playbook list --status running -f json", "expire --hours -1 --confirm"]
    lines += [f"result delete {result['id']}", "playbook prune --days 30 --confirm", "playbook show 1"]
    _, still_running, _, refused, pruned, missing = ara.commands(machine, server, lines)
    assert len(json.loads(still_running["output"])) == 2
    assert {api.get(f"/runs/{id}")["status"] for id in (running["id"], stuck["playbook"])} == {"incomplete"}
    assert "405" in refused["messages"]
    assert "delete the playbook" in api.log.read_text()
    assert "1 playbooks deleted" in pruned["messages"]
    assert api.request("GET", f"/runs/{old['id']}").status == 404
    assert (missing["status"], "Playbook not found: 1" in missing["messages"]) == (1, True)

    # The callback numbers its own events, so nothing may come between them.
    client.expect(400, "POST", "plays", {"playbook": running["id"], "uuid": running["uuid"]})
    client.post("records", playbook=running["id"], key="ticket", type="text", value="OPS-7")
    assert client.patch("playbooks", running["id"], labels=["late"])["labels"][0]["name"] == "late"
    assert api.send(running["uuid"], [{"type": "run_end", "ending": "aborted"}], first=3).json == {"acked": 3}
    assert records_of(api, running) == [("ticket", "OPS-7", "text")]
    assert [entry["action"] for entry in api.list("/audit")] == ["label", "record", "delete"]

    ara.commands(machine, server, ["playbook delete 4"])
    assert [run["id"] for run in api.list("/runs")] == [3, 2]


def test_bad_and_odd_bodies(api):
    client = ara.AraApi(api.url + "/ara")
    ids = client.begin()
    other = client.begin()
    for method, path, body, field in [
        ("POST", "playbooks", {"path": "x"}, "ansible_version"),
        ("POST", "playbooks", "[1]", "non_field_errors"),
        ("POST", "plays", {"playbook": 99, "uuid": "x"}, "playbook"),
        ("POST", "plays", {"playbook": 1, "uuid": "x"}, "uuid"),
        ("POST", "results", ids | {"status": "changed"}, "status"),
        ("POST", "results", ids | {"status": "ok", "task": other["task"]}, "task"),
        ("POST", "results", ids | {"status": "ok", "host": -5}, "host"),
        ("POST", "results", ids | {"status": "ok", "started": "noon"}, "started"),
        ("POST", "records", {"playbook": 1, "key": "k", "type": "number"}, "type"),
        ("PATCH", "playbooks/1", {"path": "/other.yml"}, "path"),
        ("PATCH", f"hosts/{ids['host']}", {"facts": {"a": 1}}, "facts"),
    ]:
        assert list(client.expect(400, method, path, body)) == [field]
    for path in ("playbooks/x", f"playbooks/{2**70}", f"tasks/{2**63 - 1}", "tasks/0", "tasks/-1", "tasks/1", "things"):
        assert client.expect(404, "GET", path)["detail"] == "Not found."
    client.expect(405, "POST", "labels", {"name": "x"})
    assert client.post("hosts", playbook=1, name="web1")["id"] == ids["host"]
    assert client.get("hosts", offset=2**63 - 1, limit=2**63 - 1)["results"] == []

    # Python writes these, and ARA's own server loses such a result.
    client.expect(
        201, "POST", "results", json.dumps(ids | {"status": "ok", "content": {"n": float("nan"), "s": "\udcff\0"}})
    )
    deep = '{"msg": "too deep", "value": ' + "[" * 500 + "]" * 500 + "}"
    client.expect(201, "POST", "results", json.dumps(ids | {"status": "failed"})[:-1] + f', "content": {deep}}}')
    odd, deep = [client.get(f"results/{form['id']}")["content"] for form in client.list("results", order="id")]
    assert (odd, deep["msg"]) == ({"n": None, "s": "\ufffd\0"}, "too deep")


def test_discovery_and_links_to_reports_work_under_a_base_path(machine):
    daemon = machine.serve("--base-path", "/history")
    assert daemon.request("GET", "/api/", root="/history/ara").json["api"] == [f"{daemon.url}/ara/api/v1/"]
    assert daemon.request("GET", "/api/v1/", root="/history/ara").json["hosts"] == f"{daemon.url}/ara/api/v1/hosts"
    assert daemon.request("GET", "/healthcheck/", root="/history/ara").status == 200
    assert daemon.request("GET", "/playbooks/7.html", root="/history/ara").headers["Location"] == "../../runs/7"


def test_the_actions_work_beside_playlogs_own_callback(each_ansible, daemon):
    run = each_ansible.record(daemon, "annotated.yml")
    assert records_of(daemon, run) == RECORDS
    assert (run["name"], run["labels"]) == ("release", ["deploy", "os:Linux"])


def test_the_actions_never_stop_a_playbook_and_keep_secrets(machine, ansible, daemon):
    tasks = [
        {"ara_record": {"key": "hidden", "value": "hunter2hunter2"}, "no_log": True},
        {"ara_record": {"key": "other", "value": "x", "playbook_id": 7}},
        {"ara_label": {"labels": "a, b"}},
    ]
    playbook = machine.write("quiet.yml", json.dumps([{"hosts": "web-01", "gather_facts": False, "tasks": tasks}]))
    run = ansible.record(daemon, playbook)
    assert (records_of(daemon, run), run["labels"]) == ([], ["a", "b"])
    assert "ara_record saved nothing" in run["output"]
    assert "ara_label changed nothing" in ansible.run(None, playbook, env={"ANSIBLE_CALLBACKS_ENABLED": "junit"})


def test_setup_puts_the_actions_where_ansible_looks_and_overwrites_no_others(machine):
    own = machine.write("project/action_plugins/ara_label.py", "# The user's own.\n")
    machine.write("ansible.cfg", "[defaults]\naction_plugins = /opt/actions\n")
    done = machine.run("setup", "--dir", "project/callback_plugins", "--write", "ansible.cfg")
    assert "is not playlog's" in done.stderr
    assert own.read_text() == "# The user's own.\n"
    assert own.with_name("ara_record.py").exists()
    assert "action_plugins = /opt/actions:~/project/action_plugins\n" in (machine.home / "ansible.cfg").read_text()
    assert "is not playlog's" not in machine.run("setup").stderr + machine.run("setup").stderr
