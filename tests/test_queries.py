"""The query API, on both databases."""

import datetime
import json

import pytest

from support.events import playbook_events


@pytest.fixture
def history(api):
    """Three runs, whose ids are not in the order of their starts."""
    now = datetime.datetime.now(datetime.UTC).isoformat()
    site = {"playbook": "/srv/deploy/site.yml", "inventory": "/srv/deploy/prod,/srv/extra", "user": "ops"}
    first = {"web : Install nginx": {"web-1": "changed", "web_2": "failed"}, "Report 100%": {"web-1": "ok"}}
    api.add(playbook_events(first, at="2024-05-01T23:00:00Z", labels=["prod", "eu"], **site))
    latest = {"web : Install nginx": {"web-1": "unreachable", "db-1": "ignored"}}
    api.add(playbook_events(latest, at=now, labels=["prod"], check_mode=True, finish=False, **site))
    oldest = {"Back up": {"db-1": "ok", "web_2": "skipped"}}
    api.add(playbook_events(oldest, at="2024-04-01T00:00:00Z", playbook="/srv/offsite.yml", name="nightly"))
    return api


def test_runs_are_filtered_as_people_type(history):
    for query, expected in [
        ({}, [2, 1, 3]),
        ({"status": "failed"}, [1]),
        ({"status": ["running", "succeeded"]}, [2, 3]),
        ({"since": "7d"}, [2]),
        ({"since": "2024-05-01"}, [2, 1]),
        ({"until": "2024-05-01"}, [1, 3]),
        ({"until": "2024-05-02T00:30:00+02:00"}, [3]),
        ({"host": "web-*"}, [2, 1]),
        ({"host": "web_?"}, [1, 3]),
        ({"label": "prod"}, [2, 1]),
        ({"label": ["prod", "eu"]}, [1]),
        ({"playbook": "site.yml"}, [2, 1]),
        ({"playbook": "/srv/offsite.yml"}, [3]),
        ({"inventory": "prod"}, [2, 1]),
        ({"inventory": "/srv/deploy/prod,/srv/extra"}, [2, 1]),
        ({"series": "nightly"}, [3]),
        ({"check_mode": "false", "user": "ops"}, [1]),
        ({"recap_check": "absent"}, [2]),
        ({"source": "log"}, []),
        ({"controller": "' OR 1=1 --"}, []),
    ]:
        assert [run["id"] for run in history.list("/runs", **query)] == expected, query


def test_results_and_tasks_are_found_across_runs_newest_first(history):
    for path, query, expected in [
        ("/results", {}, [(2, 2), (2, 1), (1, 3), (1, 2), (1, 1), (3, 2), (3, 1)]),
        ("/results", {"status": ["failed", "unreachable"]}, [(2, 1), (1, 2)]),
        ("/results", {"host": "web-1", "task": "install NGINX"}, [(2, 1), (1, 1)]),
        ("/results", {"task": "*100%"}, [(1, 3)]),
        ("/results", {"task": "%"}, []),
        ("/results", {"role": "web", "until": "2024-06-01", "action": "copy"}, [(1, 2), (1, 1)]),
        ("/results", {"label": "eu", "status": "ok"}, [(1, 3)]),
        ("/results", {"run_status": "running", "since": "1h"}, [(2, 2), (2, 1)]),
        ("/runs/1/results", {"host": "web-*"}, [(1, 1), (1, 3)]),
        ("/tasks", {"task": "*nginx*"}, [(2, 1), (1, 1)]),
        ("/tasks", {"status": "failed"}, [(1, 1)]),
    ]:
        assert [(item["run_id"], item["number"]) for item in history.list(path, **query)] == expected, (path, query)


def test_hosts_show_their_latest_state(history):
    def states(**query):
        return [(host["name"], host["run_id"], host["status"]) for host in history.list("/hosts", **query)]

    assert states() == [("db-1", 3, "ok"), ("web-1", 1, "changed"), ("web_2", 1, "failed")]
    assert states(check_mode="true") == [("db-1", 2, "ok"), ("web-1", 2, "unreachable")]
    assert states(status="failed") == [("web_2", 1, "failed")]
    assert states(check_mode="false", host="web-*") == [("web-1", 1, "changed")]
    assert history.get("/hosts/web_2")["recap"]["failed"] == 1


def test_paging_gives_each_item_once_while_history_grows(history):
    hosts = {f"node{number:03}": "ok" for number in range(300)}
    history.add(playbook_events({"Ping": hosts}, at="2024-04-01T00:00:00Z"))
    for path in ("/runs", "/tasks", "/runs/1/results", "/runs/1/tasks", "/runs/1/hosts"):
        assert history.list(path, limit=1) == history.list(path), path
    for path in ("/results", "/hosts"):
        assert history.list(path, limit=7) == history.list(path), path
    assert len(history.list("/hosts")) == 303
    assert len(history.get("/results")["items"]) == 100
    before = history.list("/runs")
    page = history.get("/runs", limit=2)
    history.add(playbook_events({}, at="2999-01-01T00:00:00Z"))
    assert page["items"] + history.list("/runs", cursor=page["next"]) == before


def test_a_bad_request_names_its_fault(history):
    for path, query, status, named in [
        ("/runs", {"colour": "red"}, 400, "colour"),
        ("/runs", {"status": "broken"}, 400, "status"),
        ("/runs", {"since": "01/02/2024"}, 400, "since"),
        ("/runs", {"limit": 1001}, 400, "limit"),
        ("/results", {"cursor": "nonsense"}, 400, "cursor"),
        ("/runs/1", {"limit": 1}, 400, "limit"),
        ("/runs/first", {}, 400, "first"),
        ("/runs/1/export", {"format": "xml"}, 400, "format"),
        ("/runs/99/results", {}, 404, "99"),
        ("/runs/1/results/0", {}, 404, "result 0"),
        ("/runs/1/files/4294967295", {}, 404, "file"),
        ("/hosts/ghost", {}, 404, "ghost"),
        ("/nowhere", {}, 404, "nowhere"),
    ]:
        reply = history.request("GET", path, **query)
        assert reply.status == status, path
        assert reply.headers["Content-Type"] == "application/problem+json", path
        assert named in reply.json["detail"]
        assert reply.json["status"] == status


def test_a_name_and_labels_can_be_changed(history):
    def patch(change):
        return history.request("PATCH", "/runs/1", json.dumps(change))

    assert patch({"name": "release 7"}).json["labels"] == ["prod", "eu"]
    assert patch({"labels": ["keep"]}).json["series"] == "release 7"
    assert [run["id"] for run in history.list("/runs", label="keep", series="release 7")] == [1]
    assert history.list("/runs", label="eu") == []
    assert patch({"name": None}).json["series"].startswith("/srv/deploy/site.yml @ ")
    assert [patch(change).status for change in ({"status": "succeeded"}, {"labels": [""]}, {"name": 7})] == [400] * 3


def test_the_views_serve_plain_sql(history, sql):
    failures = (
        "SELECT run_id, play, task, host, status, message FROM playlog_results WHERE status = 'failed' ORDER BY run_id"
    )
    history.add(playbook_events({"Start": {"db-1": {"status": "failed", "payload": {"msg": "no space"}}}}))
    assert sql(failures) == [
        ("1", "Deploy", "web : Install nginx", "web_2", "failed", ""),
        ("4", "Deploy", "Start", "db-1", "failed", "no space"),
    ]
    [(status, failed, started)] = sql("SELECT status, failed, started_at FROM playlog_runs WHERE id = 1")
    assert status == "failed"
    assert failed == "1"
    assert datetime.datetime.fromisoformat(started) == datetime.datetime(2024, 5, 1, 23, tzinfo=datetime.UTC)
    assert sql("SELECT run_id FROM playlog_labels WHERE label = 'eu'") == [("1",)]


def test_the_openapi_document_describes_what_the_routes_give(history):
    document = history.get("/openapi.json")
    schemas = document["components"]["schemas"]

    def fields(schema):
        """Returns a schema's properties, with those of the schemas that it refers to or is composed of."""
        if "$ref" in schema:
            schema = schemas[schema["$ref"].rpartition("/")[2]]
        properties = dict(schema.get("properties", {}))
        for part in schema.get("allOf", ()):
            properties |= fields(part)
        return properties

    checked = 0
    for path, operations in document["paths"].items():
        if "get" not in operations:
            continue
        content = operations["get"]["responses"].get("200", {}).get("content", {})
        if "application/json" not in content:
            continue

        target = path.format(run=1, number=1, name="db-1", key="kernel")
        if path.endswith("diff"):
            target += "?against=2"
        reply = history.request("GET", target, root="")
        if reply.status != 200:
            continue

        described = fields(content["application/json"]["schema"])
        body = reply.json
        # Of a page of a list, it is the first item that is compared.
        if "next" in body and body["items"]:
            described = fields(described["items"]["items"])
            body = body["items"][0]
        # A list leaves out its caveats if it has none.
        assert set(body) | {"caveats"} == set(described) | {"caveats"}, path
        checked += 1
    assert checked >= 15
    assert {"since", "label", "cursor"} <= {p["name"] for p in document["paths"]["/api/v1/runs"]["get"]["parameters"]}


def test_a_search_tells_apart_texts_that_have_the_same_words(api):
    addresses = {"web1": "10.0.0.1", "web2": "10.0.1.1", "web3": "10.0.1.0"}
    for field in ("msg", "stdout"):
        printed = {host: {"status": "ok", "payload": {field: address}} for host, address in addresses.items()}
        run = api.add(playbook_events({"Print": printed}))
        for host, address in addresses.items():
            found = api.list(f"/runs/{run['id']}/results", q=address)
            assert [(result["host"], result["snippet"]) for result in found] == [(host, address)]
