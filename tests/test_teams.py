"""Teams that share a daemon see nothing of each other."""

import http.client
import itertools
import re
import urllib.parse
import uuid

import pytest

from support import eventually
from support.api import Api
from support.ara import AraApi
from support.events import lines, playbook_events
from support.routes import all_routes
from support.teams import client, team_admin
from support.webhooks import WebhookReceiver

MARKER = "zanzibar"
PING = playbook_events({"Ping": {"web1": "ok"}}, name="nightly")
FAILURE = playbook_events({"Ping": {"web1": "failed"}}, name="nightly")
UNDATED_LOG = (
    "PLAY [Web] ***\nTASK [Ping] ***\nok: [web1]\nPLAY RECAP ***\nweb1 : ok=1 changed=0 unreachable=0 failed=0\n"
)
DATED_LOG = "".join(f"2024-05-01 09:00:00,000 p=7 u=ops n=ansible | {line}\n" for line in UNDATED_LOG.splitlines())
AS_BROWSER = {"Accept": "text/html", "Sec-Fetch-Site": "none"}
OPEN_ROUTES = {
    "/healthz",
    "/sign-in",
    "/sign-out",
    "/oidc-start",
    "/oidc-callback",
    "/assets/style.css",
    "/assets/script.js",
    "/ara",
    "/ara/",
    "/ara/playbooks/{page}",
    "/ara/healthcheck/",
}
ARA_COLLECTIONS = "labels playbooks plays tasks hosts latesthosts results files records".split()


def full_run(word, day, status="failed", finish=True, **metadata):
    """A run with `word` in everything that a run can hold. Its series' text and the host web1 are every team's."""
    facts = {
        "status": "ok",
        "facts": True,
        "payload": {"ansible_facts": {f"ansible_{word}": word, "ansible_kernel": f"{word} {day}"}},
    }
    outcome = {"status": status, "message": f"disk full at {word}", "payload": {"msg": f"disk full at {word}"}}
    change = {"status": "changed", "diff": f"+{word}\n", "delegated_to": f"{word}-balancer"}
    change["payload"] = {"dest": f"/etc/{word}"}
    tasks = {
        "Gather": {"web1": facts, f"{word}-host": facts},
        f"{word} : Write": {"web1": change},
        "Restart": {"web1": "changed"},
        "Check": {"web1": outcome, f"{word}-host": outcome},
    }
    described = {"playbook": "site.yml", "inventory": "prod", "git_remote": f"git@example.org:{word}.git"}
    described |= dict.fromkeys(["user", "actor", "controller", "git_commit", "git_branch", "ci_url"], word)
    described |= {"labels": [word], "arguments": {"limit": word}, "variables": {word: word}, **metadata}
    events = playbook_events(tasks, at=f"2024-05-{day:02}T09:00:00Z", finish=finish, **described)
    events[2:2] = [
        {"type": "notice", "level": "warning", "text": word},
        {"type": "record", "key": word, "value": word},
        {"type": "file", "path": f"{word}.yml", "content": word},
        {"type": "selection", "host_sets": [{"names": ["web1", f"{word}-waiting"], "groups": [word]}]},
    ]
    return events


def store_history(api, word, days, uuids):
    """Stores six runs: three of one series, one without a series, a dry run, and one that is deleted."""
    first, second, third = days
    runs = [
        full_run(word, first, status="ok"),
        full_run(word, second),
        full_run(word, third),
        full_run(word, third, playbook=None),
        full_run(word, third, status="ok", check_mode=True),
        full_run(word, third, name=word),
    ]
    for run, events in zip(uuids, runs, strict=True):
        assert api.send(run, events).status == 200
    assert api.request("PATCH", f"/runs/{uuids[5]}", f'{{"labels": ["{word} again"]}}').status == 200
    assert api.request("DELETE", f"/runs/{uuids[5]}").status == 204


def requests_for(route, runs, series_ids):
    """Fills a route with both teams' runs and hosts, and with each filter that could single the other team out."""
    choices = {"run": runs, "name": ["web1", f"{MARKER}-host"], "number": ["1"], "key": [f"ansible_{MARKER}", "kernel"]}
    choices["series"] = series_ids
    if route.path.startswith("/ara/"):
        return ara_requests_for(route)
    names = re.findall(r"{(\w+)}", route.path)
    fillings = itertools.product(*(choices[name] for name in names))
    paths = [route.path.format(**dict(zip(names, values, strict=True))) for values in fillings]

    queries = [{}]
    if route.path.endswith("/export"):
        queries = [{"format": name} for name in ("events", "junit", "csv", "html", "markdown")]
    elif route.path.endswith("/diff"):
        queries.append({"against": "8"})
    elif route.path.endswith("/check"):
        queries += [{"plan": run} for run in ("5", "11")]
    elif "{run}" not in route.path:
        filters = {"q": "disk full", "host": "web1", "task": "Check", "team": "*", "label": MARKER}
        filters |= {"series": "site.yml @ prod", "failing": "true", "format": "csv", "subject": "/etc/*"}
        filters |= {"group": MARKER, "fact": f"kernel={MARKER}", "key": "kernel"}
        is_page = not route.path.startswith("/api/")
        queries += [{name: value} for name, value in filters.items() if is_page or name in route.parameters]
        if route.path.endswith("/overdue"):
            queries.append({"playbook": "site.yml", "within": "1d"})
        if route.path.endswith("/search"):
            queries.append({"q": f'fatal: [web1]: FAILED! => {{"msg": "disk full at {MARKER}-host"}}'})
    return [f"{path}?{urllib.parse.urlencode(query)}".rstrip("?") for path in paths for query in queries]


def ara_requests_for(route):
    """Run 3 is the first team's, and run 8 the other's."""
    if "{id}" in route.path:
        ids = ["3", "8", "300000001", "800000001", "web1", f"{MARKER}-host"]
        return [route.path.format(collection=name, id=id) for name in ARA_COLLECTIONS for id in ids]
    queries = ["", "playbook=8", f"name={MARKER}", f"label={MARKER}", "task=800000001", "delegated_to=800000001"]
    queries += ["exceptions_count__lt=1", "order=-created&limit=2"]
    return [f"{route.path.format(collection=name)}?{query}" for name in ARA_COLLECTIONS for query in queries]


def first_event(api, path):
    """The start of a stream that does not end by itself."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(api.url).netloc)
    connection.request("GET", path, headers=api.headers)
    response = connection.getresponse()
    text = "".join(itertools.takewhile(str.strip, (line.decode() for line in response)))
    connection.close()
    # The id ends with the time at which the stream was opened.
    return response.status, re.sub(r"\d{12,}", "NOW", text)


def everything_seen(api, runs):
    series_ids = sorted({run["series_id"] for run in api.list("/runs") if run["series_id"]})
    answers = {}
    for route in all_routes(api):
        if route.method != "GET" or route.path in OPEN_ROUTES or route.path == "/account":
            continue
        for target in requests_for(route, runs, series_ids):
            if route.path == "/api/v1/stream":
                answers[target] = first_event(api, target)
            else:
                reply = api.request("GET", target, root="", headers=AS_BROWSER)
                # The metrics come in no particular order.
                answers[target] = (reply.status, "\n".join(sorted(reply.body.decode().splitlines())))
    return answers


def test_no_answer_to_a_team_changes_when_another_team_fills_the_daemon(machine, api, db):
    blue = team_admin(machine, api, db, "blue")
    their_uuids = [str(uuid.uuid4()) for _ in range(6)]
    store_history(blue, "blue", [2, 4, 6], [str(uuid.uuid4()) for _ in range(6)])
    # The other team's runs will have the ids 7 to 12, and the last of them will be deleted.
    runs = ["last", "3", "8", "12", their_uuids[1]]
    alone = everything_seen(blue, runs)

    other = team_admin(machine, api, db, MARKER)
    store_history(other, MARKER, [3, 5, 7], their_uuids)
    other.add(full_run(MARKER, 1, finish=False, environment=MARKER))
    together = everything_seen(blue, runs)

    for target in alone:
        assert together[target] == alone[target], target
    for target, (status, text) in together.items():
        assert status < 500, target
        assert MARKER not in text or MARKER in target, target
    assert {together[f"/api/v1/runs/{run}"][0] for run in runs[2:]} == {404}

    # The walk does reach the marker, for those who may see it.
    their_view = everything_seen(other, ["8"])
    showing = {target.partition("?")[0] for target, (_, text) in their_view.items() if MARKER in text}
    assert len(showing) > 35
    assert {f"/ara/api/v1/{name}" for name in ARA_COLLECTIONS if name not in ("plays", "results")} <= showing
    assert {"/metrics", "/api/v1/audit", "/api/v1/hosts/web1", "/api/v1/failures", "/search"} <= showing
    assert {f"/api/v1/{path}" for path in ("changes", "pending", "rollout", "overdue", "facts/kernel")} <= showing


def test_every_route_says_what_it_needs(machine, daemon):
    routes = all_routes(daemon)
    db = machine.home / ".local/share/playlog/playlog.db"
    reader = client(machine, daemon, db, "reader", scope="read")
    writer = client(machine, daemon, db, "writer", scope="write")

    def admitted(api):
        found = set()
        for route in routes:
            path = re.sub(r"{\w+}", "1", route.path.replace("{collection}", "playbooks"))
            # An unknown parameter is refused only after the guard, and keeps a stream from opening.
            reply = api.request(route.method, f"{path}?unknown=1", root="")
            assert reply.status < 500, route
            if route.path in OPEN_ROUTES:
                assert reply.status != 401, route
            elif reply.status not in (401, 403):
                found.add(f"{route.method} {route.path}")
        return found

    reading = {f"GET {route.path}" for route in routes if route.method == "GET" and route.path not in OPEN_ROUTES}
    assert admitted(Api(daemon.url)) == set()
    assert admitted(reader) == reading - {"GET /api/v1/audit", "GET /audit", "GET /tokens"}
    admin = client(machine, daemon, db, "admin")
    browser = Api(daemon.url)
    signed_in = daemon.request("POST", "/sign-in", f"token={admin.token}", root="")
    browser.headers = {"Cookie": signed_in.headers["Set-Cookie"].partition(";")[0]}
    by_cookie = {route for route in admitted(browser) if "/api/" in route}
    assert by_cookie == {route for route in reading if "/api/" in route}
    assert admitted(writer) == {
        "POST /api/v1/runs/{uuid}/events",
        "POST /api/v1/imports",
        "POST /upload",
        "GET /account",
        "POST /ara/api/v1/{collection}",
        "PATCH /ara/api/v1/{collection}/{id}",
        "PUT /ara/api/v1/{collection}/{id}",
    }


def test_a_team_reaches_none_of_anothers_runs_through_aras_api(machine, api, db):
    server = api.url + "/ara"
    blue = AraApi(server, team_admin(machine, api, db, "blue").token)
    red = AraApi(server, client(machine, api, db, "red-ci", "--team", "red", scope="write").token)
    colleague = AraApi(server, client(machine, api, db, "red-other", "--team", "red", scope="write").token)
    red_admin = client(machine, api, db, "red-admin", "--team", "red")
    theirs = red.begin()
    record = red.post("records", playbook=1, key="k", type="text", value=MARKER)
    before = red_admin.everything(red_admin.get("/runs/1"))

    for stranger, refusal, missing in [(blue, 404, 400), (colleague, 403, 403)]:
        own = stranger.begin()
        for name, id in [*theirs.items(), ("record", record["id"])]:
            stranger.expect(refusal, "PATCH", f"{name}s/{id}", {"status": "expired"})
            stranger.expect(refusal, "GET", f"{name}s/{id}")
        stranger.expect(refusal, "DELETE", "playbooks/1")
        stranger.expect(missing, "POST", "results", theirs | {"status": "ok"})
        stranger.expect(missing, "POST", "records", {"playbook": 1, "key": "k", "type": "text", "value": "mine"})
        stranger.expect(400, "POST", "results", own | {"status": "ok", "host": theirs["host"]})
        stranger.expect(400, "POST", "tasks", own | {"action": "ping", "file": 100000001})
        assert stranger.list("records", playbook=1) == []
    assert red_admin.everything(red_admin.get("/runs/1")) == before


def test_a_team_changes_only_its_own_runs(machine, api, db):
    blue = team_admin(machine, api, db, "blue")
    red = team_admin(machine, api, db, "red")
    ended = red.add(FAILURE)
    running = red.add(playbook_events({}, finish=False, team="blue", submitted_by="someone"))
    assert (running["team"], running["submitted_by"]) == ("red", "red-ci")
    [failure] = red.list("/failures")

    replies = [
        blue.request("PATCH", f"/runs/{ended['id']}", '{"name": "mine"}'),
        blue.request("DELETE", f"/runs/{ended['uuid']}"),
        blue.request("DELETE", f"/failures/{failure['id']}"),
        blue.send(running["uuid"], [{"type": "run_end", "ending": "finished"}], first=3),
        blue.send(running["uuid"], []),
    ]
    assert [reply.status for reply in replies] == [404] * 5
    assert blue.add(PING)["series_id"] != ended["series_id"]
    assert [red.get(f"/runs/{run['id']}") for run in (ended, running)] == [ended, running]
    assert red.list("/failures") == [failure]
    assert red.request("PATCH", f"/runs/{ended['id']}", '{"team": "blue"}').status == 403
    assert red.request("POST", "/imports", UNDATED_LOG, team="blue").status == 403


@pytest.mark.parametrize("form", ["undated", "dated", "export"])
def test_an_import_of_another_teams_run_is_a_run_of_ones_own(machine, api, db, form):
    blue = team_admin(machine, api, db, "blue")
    red = team_admin(machine, api, db, "red")
    export = lines(playbook_events({"Ping": {"web1": "ok"}}, uuid=str(uuid.uuid4())))
    text = {"undated": UNDATED_LOG, "dated": DATED_LOG, "export": export}[form]

    def import_as(api, **options):
        reply = api.request("POST", "/imports", text, origin="ci:/job.log", **options)
        assert reply.status == 200, reply.body
        return reply

    [theirs] = import_as(red, name=MARKER, label=MARKER).json["items"]
    for options in ({"dry_run": "true"}, {}):
        reply = import_as(blue, **options)
        [ours] = reply.json["items"]
        assert MARKER not in reply.body.decode()
        assert (ours["outcome"], ours["team"], ours["same_text_as"]) == ("created", "blue", None)
    assert [(run["id"], run["outcome"]) for run in import_as(blue).json["items"]] == [(ours["id"], "unchanged")]

    # One team's deletion neither hides the other's run, nor is undone by the other.
    assert red.request("DELETE", f"/runs/{theirs['id']}").status == 204
    assert import_as(blue, force="true").json["items"][0]["id"] == ours["id"]
    assert import_as(red).json["deleted"] == 1
    assert red.list("/runs") == []


def test_runs_are_moved_with_their_hosts_failures_and_dismissals(machine, api, db):
    old = api.add(playbook_events({"Ping": {"web1": "failed", "retired": "failed"}}, name="nightly"))
    api.add(playbook_events({"Ping": {"db1": "ok"}}, name="backup"))
    machine.run("import", machine.write("job.log", UNDATED_LOG), "--name", "nightly-log", "--db", db)
    machine.run("dismiss", "--host", "retired", "--db", db)
    blue = team_admin(machine, api, db, "blue")
    assert blue.list("/runs") == []

    assert "say which runs" in machine.run("move", "--to", "blue", "--db", db, status=2).stderr
    assert "Would move 3 runs" in machine.run("move", "--all", "--to", "blue", "--dry-run", "--db", db).stderr
    assert "Moved 2 runs" in machine.run("move", "--series", "nightly*", "--to", "blue", "--db", db).stderr
    assert [run["name"] for run in blue.list("/runs")] == ["nightly-log", "nightly"]
    assert [host["name"] for host in blue.list("/hosts")] == ["retired", "web1"]
    assert [(failure["host"], failure["team"]) for failure in blue.list("/failures")] == [("web1", "blue")]

    # The operator's nightly import still knows the run, and a longer log leaves it with its team.
    machine.write("job.log", UNDATED_LOG + "[WARNING]: one more line\n")
    [again] = machine.json("import", "job.log", "--db", db)
    assert (again["id"], again["team"]) == (3, "blue")
    assert blue.get("/hosts/web1")["run_id"] == 3

    blue.add(playbook_events({"Ping": {"web1": "ok"}}, at="2024-05-02T09:00:00Z", name="nightly"))
    assert blue.list("/failures") == []
    machine.run("move", old["uuid"], "--to-no-team", "--db", db)
    assert blue.request("GET", f"/runs/{old['id']}").status == 404
    assert [failure["team"] for failure in machine.json("failing", "--db", db)] == [None]

    running = blue.add(playbook_events({}, finish=False))
    assert "still being recorded" in machine.run("move", running["id"], "--to", "red", "--db", db, status=1).stderr


def test_a_token_with_no_team_sees_all_and_tells_the_teams_apart(machine, api, db, sql):
    root = client(machine, api, db, "root")
    for team in ("blue", "red"):
        team_admin(machine, api, db, team).add(FAILURE)
    assert root.add(PING)["team"] is None

    assert sorted(failure["series_label"] for failure in root.list("/failures")) == [
        "nightly [team blue]",
        "nightly [team red]",
    ]
    assert [run["id"] for run in root.list("/runs", team="red")] == [2]
    assert 'team="red"' in root.metrics()
    assert sql("SELECT team, submitted_by FROM playlog_runs ORDER BY id") == [
        ("blue", "blue-ci"),
        ("red", "red-ci"),
        ("", "root"),
    ]
    assert sql("SELECT team FROM playlog_open_failures ORDER BY team") == [("blue",), ("red",)]


def test_a_copy_and_a_redaction_keep_teams(machine, daemon, db):
    source = machine.home / ".local/share/playlog/playlog.db"
    for team in ("blue", "red", "green"):
        team_admin(machine, daemon, source, team).request("POST", "/imports", DATED_LOG)
    machine.run("delete", "3")
    for _ in range(2):
        machine.run("copy", "--from", source, "--to", db)
    assert "2 runs" in machine.run("redact", "--pattern", "Ping", "--db", db).stderr

    runs = machine.json("runs", "--db", db)
    assert [(run["team"], run["submitted_by"]) for run in runs] == [("red", "red-ci"), ("blue", "blue-ci")]
    assert len(machine.json("audit", "--action", "delete", "--db", db)) == 1
    green = team_admin(machine, machine.serve("--db", db), db, "green")
    assert green.request("POST", "/imports", DATED_LOG).json["deleted"] == 1


def test_a_webhook_hears_only_of_its_team(machine):
    db = machine.home / "history.db"
    with WebhookReceiver() as receiver:
        daemon = machine.serve("--db", db, "--webhook", receiver.url, "--webhook-team", "blue")
        team_admin(machine, daemon, db, "red").add(FAILURE)
        ours = team_admin(machine, daemon, db, "blue").add(FAILURE)
        # Messages keep their order, so one about the other team would have come first.
        message = receiver.next_accepted()
    assert message["run"]["id"] == ours["id"]
    assert "team red" not in str(message)


def test_a_token_expires_and_shows_its_last_use(machine, api, db):
    lasting = client(machine, api, db, "lasting", "--expires", "90d", "--team", "blue")
    assert machine.json("token", "list", "--db", db)[0]["last_used_at"] is None
    lasting.get("/runs")
    eventually(lambda: machine.json("token", "list", "--db", db)[0]["last_used_at"])
    assert re.search(r"lasting +admin +blue .* (ago|just now)", machine.run("token", "list", "--db", db).stdout)

    brief = client(machine, api, db, "brief", "--expires", "1s")
    eventually(lambda: brief.request("GET", "/runs").status == 401)
    assert "has expired" in brief.request("GET", "/runs").json["detail"]
    assert "expired" in machine.run("token", "list", "--db", db).stdout
    assert client(machine, api, db, "brief").get("/runs")["items"] == []


def test_a_journal_that_waited_for_the_daemon_gets_its_tokens_team(machine, ansible):
    token = machine.run("token", "create", "ci", "--scope", "admin", "--team", "blue").stdout.strip()
    stopped = machine.serve()
    stopped.kill()
    ansible.run(stopped.url, "nested.yml", env={"PLAYLOG_TOKEN": token})

    daemon = machine.serve(listen=stopped.url.removeprefix("http://"))
    eventually(lambda: "left for their next run" in daemon.log.read_text())
    machine.run("flush", env={"PLAYLOG_TOKEN": token})
    assert [(run["team"], run["status"]) for run in Api(daemon.url, token).list("/runs")] == [("blue", "succeeded")]


def test_teams_that_share_a_spool_do_not_send_each_others_journals(machine, ansible):
    def env_of(name, *team):
        return {"PLAYLOG_TOKEN": machine.run("token", "create", name, "--scope", "write", *team).stdout.strip()}

    blue = env_of("blue", "--team", "blue")
    red = env_of("red", "--team", "red")
    stopped = machine.serve()
    stopped.kill()
    for env in (blue, env_of("no team")):
        ansible.run(stopped.url, "nested.yml", env=env)

    daemon = machine.serve(listen=stopped.url.removeprefix("http://"))
    ansible.run(daemon.url, "nested.yml", env=red | {"PLAYLOG_FINAL_WAIT": "60"})
    assert "another team" in machine.run("flush", env=red, status=1).stderr
    assert [run["team"] for run in machine.json("runs")] == ["red"]

    machine.run("flush", env=env_of("blue again", "--team", "blue"), status=1)
    assert [run["team"] for run in machine.json("runs")] == ["red", "blue"]


def test_a_daemon_is_not_left_open_by_a_slip(machine):
    machine.run("token", "create", "ci", "--scope", "write", "--db", "old.db")
    assert "Tokens are not copied" in machine.run("copy", "--from", "old.db", "--to", "new.db").stderr
    config = machine.write("config.toml", '[[sign_in.groups]]\nname = "ops"\nteam = "web"\nscopes = ["read"]\n')
    assert "sign_in.oidc" in machine.run("serve", "--listen", "127.0.0.1:0", "--config", config, status=2).stderr
