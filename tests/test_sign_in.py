"""People sign in at an identity provider or through a proxy, and get what their groups give."""

import html
import http.client
import re
import urllib.parse

import pytest
from playwright.sync_api import expect

from support import ROOT, SAMPLES, eventually
from support.api import Api
from support.events import playbook_events
from support.providers import RealProvider, ScriptedProvider
from support.teams import client, team_admin

PING = {"Ping": {"web1": "ok"}}
GROUPS = """
[[sign_in.groups]]
name = "web-admins"
team = "web"
scopes = ["admin"]

[[sign_in.groups]]
name = "db-readers"
team = "db"
scopes = ["read"]

[[sign_in.groups]]
name = "db-admins"
team = "db"
scopes = ["admin"]
"""
PROXY = """
[sign_in.proxy]
addresses = ["127.0.0.2", "127.0.1.0/24"]
user_header = "X-Forwarded-User"
groups_header = "X-Forwarded-Groups"
"""


def oidc_config(machine, issuer, more=""):
    settings = f'[sign_in.oidc]\nissuer = "{issuer}"\nclient_id = "playlog"\nclient_secret = "shh"\n{more}'
    return machine.write("config.toml", settings + GROUPS)


def page_text(reply):
    return html.unescape(reply.body.decode())


def cookies_of(reply):
    """The cookies that a reply sets and does not remove, as a request's header."""
    pairs = [header.partition(";")[0] for header in reply.headers.get_all("Set-Cookie", [])]
    return {"Cookie": "; ".join(pair for pair in pairs if not pair.endswith("="))}


def sign_in(provider, daemon, finishing_daemon=None, **changed_query):
    """Follows the redirects as a browser does, and returns the daemon's last reply."""
    departure = daemon.request("GET", "/oidc-start", root="", next="hosts")
    query = provider.authorize(departure.headers["Location"]) | changed_query
    finishing_daemon = finishing_daemon or daemon
    return finishing_daemon.request("GET", "/oidc-callback", headers=cookies_of(departure), root="", **query)


def browser_of(daemon, reply):
    api = Api(daemon.url)
    api.headers = cookies_of(reply)
    return api


@pytest.fixture
def provider(machine):
    with ScriptedProvider(machine.home) as provider:
        provider.claims = {"preferred_username": "member", "groups": ["web-admins", "db-readers"]}
        yield provider


def test_the_manual_leads_from_nothing_to_two_teams_and_single_sign_on(machine, page):
    provider = RealProvider(machine, {"member": ["web-developers"], "visitor": ["sales"]})
    manual = (ROOT / "docs/teams.md").read_text()
    config = re.search(r"```toml\n(.*?\[sign_in\.oidc\].*?)```", manual, re.DOTALL)[1]
    config = re.sub(r'issuer = ".*"', f'issuer = "{provider.url}"', re.sub(r"public_url = .*", "", config))
    machine.write(".config/playlog/config.toml", config)
    tokens = {}
    for command in re.findall(r"^playlog (token create .*--team.*)", manual, re.M):
        tokens[re.search(r"--team (\w+)", command)[1]] = machine.run(*command.split()).stdout.strip()
    daemon = machine.serve(env={"PLAYLOG_OIDC_CLIENT_SECRET": "shh"})
    for number, team in enumerate(["web", "db"], 1):
        events = playbook_events(PING, name=f"{team} deploy")
        assert Api(daemon.url, tokens[team]).send(f"{number:032}", events).status == 200

    # The provider's own page names a style sheet on the internet.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.fulfill(body=""))
    page.goto(f"{daemon.url}/runs/1/tasks")
    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("button", name="member").first.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("web deploy")
    page.get_by_role("link", name="Runs", exact=True).click()
    expect(page.locator(".runs > li")).to_have_count(1)

    page.get_by_role("link", name="member@example.org").click()
    page.get_by_label("Name").fill("laptop")
    page.get_by_role("button", name="Make the token").click()
    own_token = page.locator("#new-token").inner_text().removeprefix("export PLAYLOG_TOKEN=")
    runs = machine.json("runs", "--url", daemon.url, env={"PLAYLOG_TOKEN": own_token})
    assert [run["name"] for run in runs] == ["web deploy"]

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.go_back()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    assert "web deploy" not in page.content()

    page.get_by_role("link", name="Use single sign-on").click()
    page.get_by_role("button", name="visitor").first.click()
    expect(page.locator("main")).to_contain_text("none of their groups (sales) has been given access")
    page.get_by_role("button", name="Sign out").click()

    provider.process.kill()
    provider.process.wait()
    page.get_by_role("link", name="Use single sign-on").click()
    expect(page.get_by_role("alert")).to_contain_text("identity provider cannot be used")
    restarted = machine.serve()
    assert Api(restarted.url, tokens["web"]).send(f"{3:032}", playbook_events(PING)).status == 200
    page.get_by_label("Token").fill(own_token)
    page.keyboard.press("Enter")
    expect(page.locator(".runs > li")).to_have_count(2)
    page.errors[:] = [error for error in page.errors if not re.search("403|502|integrity", error)]

    machine.run(*re.search(r"^playlog (token revoke --person .*)", manual, re.M)[1].split())
    eventually(lambda: Api(restarted.url, own_token).request("GET", "/runs").status == 401)


def test_a_wrong_answer_from_the_provider_signs_nobody_in(machine, provider):
    daemon = machine.serve("--config", oidc_config(machine, provider.url))
    right_claims = provider.claims

    def refusal(claims=None, key=provider.published_key, **changed_query):
        provider.claims = right_claims | (claims or {})
        provider.signing_key = key
        reply = sign_in(provider, daemon, **changed_query)
        assert reply.status == 403
        assert browser_of(daemon, reply).request("GET", "/runs").status == 401
        return page_text(reply).lower()

    assert "did not begin that sign-in" in refusal(state="forged")
    assert "invalid_grant" in refusal(code="stolen")
    assert "access_denied" in refusal(error="access_denied")
    assert "nonce" in refusal({"nonce": "replayed"})
    assert "audience" in refusal({"aud": "another-client"})
    assert "issuer" in refusal({"iss": "http://127.0.0.1:1"})
    assert "expired" in refusal({"exp": 1_700_000_000})
    assert "signature" in refusal(key=provider.other_key)
    assert "refused" in refusal(key=None)
    assert machine.json("audit") == []

    provider.claims = right_claims
    provider.signing_key = provider.published_key
    accepted = sign_in(provider, daemon)
    assert accepted.headers["Location"] == "./hosts"
    assert browser_of(daemon, accepted).get("/runs")["items"] == []


def test_groups_and_names_are_found_where_providers_put_them(machine, provider):
    more = 'groups_claim = "realm_access.roles"\nname_claim = "email"\n'
    daemon = machine.serve("--config", oidc_config(machine, provider.url, more))
    provider.claims = {"preferred_username": "ignored"}
    assert "no claim email" in page_text(sign_in(provider, daemon))

    provider.user_details = {"email": "member@example.org", "realm_access": {"roles": ["db-readers"]}}
    account = page_text(browser_of(daemon, sign_in(provider, daemon)).request("GET", "/account", root=""))
    assert "member@example.org" in account
    assert "Team db: read" in account


def test_a_session_works_on_every_daemon_until_any_ends_it(machine, provider, db):
    config = oidc_config(machine, provider.url)
    first, second = (machine.serve("--db", db, "--config", config) for _ in range(2))
    for team in ("web", "db", "mail"):
        team_admin(machine, first, db, team).add(playbook_events({"Ping": {f"{team}1": "ok", "both": "ok"}}))

    signed_in = sign_in(provider, first, finishing_daemon=second)
    member = browser_of(first, signed_in)
    assert [run["team"] for run in member.list("/runs")] == ["db", "web"]
    assert [host["name"] for host in member.list("/hosts", limit=1)] == ["both", "db1", "web1"]
    assert {entry["team"] for entry in member.list("/audit")} == {"web"}
    assert member.request("GET", "/", root="").headers["Cache-Control"] == "no-store"
    browser_of(second, signed_in).request("POST", "/sign-out", root="")
    assert member.request("GET", "/runs").status == 401

    again = browser_of(second, sign_in(provider, first))
    again.request("POST", "/account", "name=laptop&team=web&scope=read", root="")
    assert "1 token and ended 1 session" in machine.run("token", "revoke", "--person", "member", "--db", db).stderr
    assert again.request("GET", "/runs").status == 401
    entries = machine.json("audit", "--who", "member", "--team", "db", "--db", db)
    assert [entry["action"] for entry in entries] == ["sign_in", "sign_out", "sign_in"]


def test_a_session_ends_with_its_lifetime_or_its_token(machine, provider):
    db = machine.home / "history.db"
    config = oidc_config(machine, provider.url, '[sign_in]\nsession_lifetime = "1s"\n')
    daemon = machine.serve("--db", db, "--config", config)
    signed_in = sign_in(provider, daemon)
    assert signed_in.status == 303
    eventually(lambda: browser_of(daemon, signed_in).request("GET", "/runs").status == 401)

    reader = client(machine, daemon, db, "reader", scope="read")
    browser = browser_of(daemon, daemon.request("POST", "/sign-in", f"token={reader.token}", root=""))
    session = browser.headers["Cookie"].partition("=")[2]
    assert browser.request("GET", "/runs").status == 200
    assert Api(daemon.url, session).request("GET", "/runs").status == 401
    assert daemon.request("GET", "/runs", headers={"Cookie": f"playlog_token={reader.token}"}).status == 401
    assert browser.request("POST", "/account", "name=more&scope=read", root="").status == 403
    machine.run("token", "revoke", "reader", "--db", db)
    eventually(lambda: browser.request("GET", "/runs").status == 401)


def test_a_persons_token_has_no_more_than_their_rights_and_expires(machine, provider):
    daemon = machine.serve("--config", oidc_config(machine, provider.url))
    member = browser_of(daemon, sign_in(provider, daemon))

    def create(**fields):
        return member.request("POST", "/account", urllib.parse.urlencode({"name": "cli", **fields}), root="")

    for team, scope in [("db", "write"), ("db", "read,admin"), ("mail", "read"), ("", "read")]:
        assert create(team=team, scope=scope).status == 403
    assert "must expire by" in page_text(create(team="web", scope="admin", expires="31d"))
    assert machine.json("token", "list") == []

    token = re.search(r"plg_\w+", page_text(create(team="web", scope="admin", expires="7d")))[0]
    [stored] = machine.json("token", "list")
    assert (stored["name"], stored["team"], stored["owner"]) == ("member/cli", "web", "member")
    assert stored["expires_at"] > stored["created_at"]
    assert Api(daemon.url, token).add(playbook_events(PING))["submitted_by"] == "member/cli"

    provider.claims["preferred_username"] = "colleague"
    colleague = browser_of(daemon, sign_in(provider, daemon))
    assert colleague.request("POST", "/revoke-token", "name=member/cli", root="").status == 404
    assert member.request("POST", "/revoke-token", "name=member/cli", root="").status == 303
    eventually(lambda: Api(daemon.url, token).request("GET", "/runs").status == 401)


def test_someone_in_two_teams_chooses_which_gets_an_upload(machine, provider, page):
    daemon = machine.serve("--config", oidc_config(machine, provider.url))
    provider.claims["groups"] = ["web-admins", "db-admins"]
    name, _, value = cookies_of(sign_in(provider, daemon))["Cookie"].partition("=")
    page.context.add_cookies([{"name": name, "value": value, "url": daemon.url}])

    page.goto(f"{daemon.url}/upload")
    page.get_by_label("The team").select_option("web")
    page.locator("input[type=file]").set_input_files(SAMPLES / "2.9-default-site.log")
    page.get_by_role("button", name="Import").click()
    page.wait_for_url("**/runs/*")
    assert [(run["team"], run["submitted_by"]) for run in machine.json("runs")] == [("web", "member")]


def request_from(address, daemon, path, headers):
    """Sends a request from one of this machine's loopback addresses, and returns its status and text."""
    connection = http.client.HTTPConnection(urllib.parse.urlsplit(daemon.url).netloc, source_address=(address, 0))
    connection.putrequest("GET", path)
    for name, value in headers:
        connection.putheader(name, value)
    connection.endheaders()
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, text


def test_a_proxys_headers_count_only_from_its_addresses(machine):
    db = machine.home / "history.db"
    daemon = machine.serve("--db", db, "--config", machine.write("config.toml", PROXY + GROUPS))
    assert daemon.request("GET", "/runs").status == 401
    for team in ("web", "db"):
        team_admin(machine, daemon, db, team).add(playbook_events(PING, name=f"{team} deploy"))
    member = [("X-Forwarded-User", "member"), ("X-Forwarded-Groups", "staff, web-admins")]

    for address in ("127.0.0.2", "127.0.1.7"):
        status, text = request_from(address, daemon, "/", [*member, ("Authorization", "Bearer of-the-provider")])
        assert (status, "web deploy" in text, "db deploy" in text, "Sign out" in text) == (200, True, False, False)
    status, text = request_from("127.0.0.1", daemon, "/api/v1/runs", [*member, ("X-Forwarded-For", "127.0.0.2")])
    assert (status, "was ignored" in text) == (401, True)
    assert request_from("127.0.0.2", daemon, "/api/v1/runs", [])[0] == 401
    assert request_from("127.0.0.2", daemon, "/api/v1/runs", [("X-Forwarded-Groups", "db-admins"), *member])[0] == 403
    assert "is in no group" in request_from("127.0.0.2", daemon, "/api/v1/runs", [("X-Forwarded-User", "visitor")])[1]

    entries = machine.json("audit", "--action", "sign_in", "--db", db)
    assert [(entry["who"], entry["team"]) for entry in entries] == [("visitor", None), ("member", "web")]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ('[[sign_in.groups]]\nname = "ops"\nscopes = ["admin"]', "either a `team` or `all_teams = true`"),
        (PROXY.replace("127.0.0.2", "proxy.example.org"), "is not an address"),
        ('[sign_in.oidc]\nissuer = "id.example.org"\nclient_id = "playlog"', "config.toml:2"),
    ],
)
def test_a_mistake_in_the_settings_is_named(machine, settings, complaint):
    config = machine.write("config.toml", settings)
    assert complaint in machine.run("serve", "--listen", "127.0.0.1:0", "--config", config, status=2).stderr
