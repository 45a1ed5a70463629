"""The audit trail: who did what, committed with the act itself."""

import getpass
import json

from support import eventually
from support.ara import AraApi
from support.events import playbook_events
from support.teams import client, team_admin

FAILURE = playbook_events({"Ping": {"web1": "failed"}}, name="nightly")
LOG = "PLAY [Web] ***\nTASK [Ping] ***\nok: [web1]\n"


def oldest_first(entries, *fields):
    return [tuple(entry[field] for field in fields) for entry in reversed(entries)]


def test_each_act_has_who_what_and_its_values(machine, api, db):
    blue = team_admin(machine, api, db, "blue")
    run = blue.add(FAILURE)
    blue.request("PATCH", "/runs/1", '{"name": "deploy", "labels": ["approved"]}')
    blue.request("PATCH", "/runs/1", '{"name": "deploy"}')
    [failure] = blue.list("/failures")
    blue.request("DELETE", f"/failures/{failure['id']}")
    blue.request("POST", "/imports", LOG)
    blue.request("POST", "/imports", LOG + "ok: [web2]\n", label="late")
    blue.request("DELETE", "/runs/2")
    blue.request("POST", "/imports", LOG + "ok: [web2]\n", force="true")
    blue.request("POST", "/sign-in", f"token={blue.token}", root="")
    machine.run("move", "1", "--to", "red", "--db", db, env={"SUDO_USER": "deployer"})
    entries = blue.list("/audit", limit=2)

    system_user = getpass.getuser()
    assert oldest_first(entries, "who", "who_kind", "action", "target") == [
        (system_user, "system", "create_token", "token blue-ci"),
        ("blue-ci", "token", "rename", "run 1"),
        ("blue-ci", "token", "label", "run 1"),
        ("blue-ci", "token", "dismiss", f"failure {failure['id']}"),
        ("blue-ci", "token", "label", "run 2"),
        ("blue-ci", "token", "delete", "run 2"),
        ("blue-ci", "token", "force_import", "run 2"),
        ("blue-ci", "token", "sign_in", "token blue-ci"),
        (f"{system_user} (sudo by deployer)", "system", "move", "run 1"),
    ]
    values = oldest_first(entries, "before", "after")
    assert values[1] == ({"name": "nightly"}, {"name": "deploy"})
    assert values[2] == ({"labels": []}, {"labels": ["approved"]})
    assert values[3] == ({"series": "deploy", "host": "web1", "task": "Ping"}, None)
    assert values[5][0]["labels"] == ["late"]
    assert values[8] == ({"team": "blue"}, {"team": "(another team)"})
    assert entries[0]["run_uuid"] == run["uuid"]
    assert entries[0]["at"] >= run["received_at"]
    assert blue.token not in json.dumps(entries)

    machine.run("token", "revoke", "blue-ci", "--db", db)
    [revoked] = machine.json("audit", "--action", "revoke_token", "--team", "blue", "--db", db)
    assert revoked["before"]["scopes"] == ["admin"]
    assert 'team: "blue" -> "red"' in machine.run("audit", "--target", "run 1", "--db", db).stdout


def test_an_admin_reads_their_own_teams_entries_and_nobody_alters_one(machine, api, db):
    api.add(FAILURE)
    api.request("DELETE", "/runs/1")
    root = client(machine, api, db, "root")
    blue = team_admin(machine, api, db, "blue")
    team_admin(machine, api, db, "red")

    assert oldest_first(blue.list("/audit"), "target") == [("token blue-ci",)]
    assert oldest_first(root.list("/audit"), "target", "team") == [
        ("run 1", None),
        ("token root", None),
        ("token blue-ci", "blue"),
        ("token red-ci", "red"),
    ]
    assert root.list("/audit", action="delete")[0]["who_kind"] == "anonymous"
    assert {root.request(method, "/audit").status for method in ("POST", "PUT", "PATCH", "DELETE")} == {405}


def test_retention_and_redaction_are_recorded(machine, api, db):
    for day in (1, 2, 3):
        api.add(playbook_events({"Ping": {"web1": "ok"}}, at=f"2024-05-0{day}T09:00:00Z", name="pin 4711"))
    machine.run("prune", "--runs-per-series", "2", "--db", db)
    machine.serve("--db", db, "--runs-per-series", "1")
    eventually(lambda: len(api.list("/runs")) == 1)
    machine.run("redact", "--pattern", "4711", "--db", db)

    entries = api.list("/audit")
    assert oldest_first(entries, "who_kind", "action", "target") == [
        ("system", "delete", "run 1"),
        ("daemon", "delete", "run 2"),
        ("system", "redact", "run 3"),
        ("system", "redact", "database"),
    ]
    assert [entry["after"] for entry in entries[2:]] == [{"reason": "retention"}] * 2
    assert entries[-1]["before"]["name"] == "pin ********"
    assert "pin 4711" not in json.dumps(entries)


def test_redaction_reaches_the_key_of_a_record_in_the_trail(machine, api, db):
    run = api.add(FAILURE)
    AraApi(api.url + "/ara").post("records", playbook=run["id"], key="pin 4711", type="text", value="x")
    machine.run("redact", "--pattern", "4711", "--db", db)
    assert api.list("/audit")[-1]["after"] == {"key": "pin ********"}


def test_an_act_that_cannot_be_recorded_is_not_done(machine, api, db, sql):
    run = api.add(FAILURE)
    [failure] = api.list("/failures")
    sql("ALTER TABLE audit RENAME TO elsewhere")

    replies = [
        api.request("DELETE", "/runs/1"),
        api.request("PATCH", "/runs/1", '{"labels": ["approved"]}'),
        api.request("DELETE", f"/failures/{failure['id']}"),
    ]
    assert [reply.status for reply in replies] == [500] * 3
    machine.run("token", "create", "ci", "--scope", "write", "--db", db, status=1)
    assert api.get("/runs/1") == run
    assert api.list("/failures") == [failure]
    assert machine.json("token", "list", "--db", db) == []
