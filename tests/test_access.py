"""Access to the daemon: host names, tokens, TLS, proxies, and the limits on a request."""

import gzip
import resource
import socket
import uuid

import pytest

from support import eventually
from support.api import Api
from support.balancer import Server
from support.certificates import Authority
from support.clock import ClockJump
from support.events import lines, playbook_events

EVENTS = playbook_events({"Ping": {"web1": "ok"}})
MIB = 1024 * 1024


def test_without_tokens_only_this_machines_names_are_answered(machine):
    daemon = machine.serve("--allow-host", "history.example.invalid")
    hosts = [
        "localhost:8642",
        "[::1]",
        "history.example.invalid",
        "rebound.example.invalid",
        "127.0.0.1.example.invalid",
    ]
    statuses = [daemon.request("GET", "/runs", headers={"Host": host}).status for host in hosts]
    assert statuses == [200, 200, 200, 400, 400]


def test_cross_site_writes_are_always_refused(machine, daemon):
    def statuses(api):
        senders = [
            {"Origin": "http://other.example.invalid"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "same-site"},
            {"Origin": daemon.url},
        ]
        return [
            api.request("POST", f"/runs/{uuid.uuid4()}/events", lines(EVENTS), headers).status for headers in senders
        ]

    assert statuses(daemon) == [403, 403, 403, 200]
    token = machine.run("token", "create", "root", "--scope", "admin").stdout.strip()
    assert statuses(Api(daemon.url, token)) == [403, 403, 403, 200]


def test_it_does_not_listen_beyond_loopback_without_a_token(machine):
    assert "--insecure-no-token" in machine.run("serve", "--listen", "0.0.0.0:0", status=1).stderr


def test_a_token_allows_its_scope_and_no_more_until_it_is_revoked(machine, api, db):
    api.add(EVENTS)
    tokens = {
        scope: machine.run("token", "create", scope, "--scope", scope, "--db", db).stdout.strip()
        for scope in ("write", "read", "admin")
    }

    def statuses(token):
        client = Api(api.url, token)
        replies = [
            client.request("GET", "/healthz", root=""),
            client.request("GET", "/metrics", root=""),
            client.request("GET", "/openapi.json"),
            client.request("GET", "/runs/1/export"),
            client.send(uuid.uuid4(), EVENTS),
            client.request("POST", "/imports", "web1 | SUCCESS => {}\n"),
            client.request("PATCH", "/runs/1", "{}"),
            client.request("DELETE", "/runs/99"),
        ]
        return [reply.status for reply in replies]

    assert statuses(tokens["admin"]) == [200] * 7 + [404]
    assert statuses(tokens["write"]) == [200, 403, 403, 403, 200, 200, 403, 403]
    assert statuses(tokens["read"]) == [200] * 4 + [403] * 4
    assert statuses(None) == statuses("plg_guess") == [200] + [401] * 7
    assert len(machine.json("runs", "--url", api.url, "-n", 1, env={"PLAYLOG_TOKEN": tokens["read"]})) == 1
    assert "already named" in machine.run("token", "create", "read", "--scope", "read", "--db", db, status=1).stderr
    assert [token["scopes"] for token in machine.json("token", "list", "--db", db)] == [["write"], ["read"], ["admin"]]
    for name in tokens:
        machine.run("token", "revoke", name, "--db", db)
    eventually(lambda: statuses(tokens["admin"]) == statuses(None) == [200] + [401] * 7)


def test_files_are_private_and_tokens_are_stored_hashed(machine, daemon):
    daemon.add(EVENTS)
    token = machine.run("token", "create", "ci", "--scope", "write").stdout.strip()
    folder = machine.home / ".local/share/playlog"
    assert folder.stat().st_mode & 0o777 == 0o700

    secret = token.removeprefix("plg_").encode()
    assert {path.stat().st_mode & 0o777 for path in folder.iterdir()} == {0o600}
    assert not any(secret in path.read_bytes() for path in folder.iterdir())


def test_the_callback_and_the_cli_verify_tls_and_show_their_credentials(machine, ansible):
    authority = Authority(machine.home / "ca")
    stranger = Authority(machine.home / "other")
    (cert, key) = authority.issue("IP:127.0.0.1")
    (client_cert, client_key) = authority.issue("DNS:controller")
    token = machine.run("token", "create", "ci", "--scope", "write", "--scope", "read").stdout.strip()
    url = machine.serve("--tls-cert", cert, "--tls-key", key, "--tls-client-ca", authority.certificate).url
    env = {
        "PLAYLOG_TOKEN": token,
        "PLAYLOG_CA_FILE": authority.certificate,
        "PLAYLOG_CLIENT_CERT": client_cert,
        "PLAYLOG_CLIENT_KEY": client_key,
    }
    wrong_authority = env | {"PLAYLOG_CA_FILE": stranger.certificate}
    assert "certificate verify failed" in ansible.run(url, "nested.yml", env=wrong_authority)
    assert token not in next(machine.spool.iterdir()).read_text()
    for wrong in (wrong_authority, env | {"PLAYLOG_CLIENT_CERT": ""}):
        assert "cannot reach" in machine.run("runs", "--url", url, env=wrong, status=1).stderr
    assert "WARNING" not in ansible.run(url, "nested.yml", env=env | {"PLAYLOG_FINAL_WAIT": "60"})
    assert [run["status"] for run in machine.json("runs", "--url", url, env=env)] == ["succeeded"] * 2


@pytest.mark.parametrize("proxy_strips", [True, False])
def test_it_works_behind_a_proxy_under_a_sub_path(machine, ansible, proxy_strips):
    daemon = machine.serve(*([] if proxy_strips else ["--base-path", "/history/"]))
    inner = Api(daemon.url.removesuffix("/history"))

    def forward(method, path, body, _):
        assert path.startswith("/history/")
        return inner.request(method, path.removeprefix("/history" if proxy_strips else ""), body, root="")

    with Server(forward) as proxy:
        assert "WARNING" not in ansible.run(f"{proxy.url}/history/", "nested.yml", env={"PLAYLOG_FINAL_WAIT": "60"})
        assert len(machine.json("runs", "--url", f"{proxy.url}/history")) == 1
    page = inner.request("GET", "/runs/1", root="" if proxy_strips else "/history")
    assert b'href="./../api/v1/runs/' in page.body


def test_oversized_and_deeply_nested_input_is_refused_within_a_cap_on_memory_and_time(daemon):
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (500 * MIB, 500 * MIB))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_CPU, (120, 120))
    events = f"/runs/{uuid.uuid4()}/events"
    nested = "[" * 1_000_000
    gzip_bomb = gzip.compress(b" " * MIB + b"\n") * 2000
    for method, path, body, status in [
        ("POST", events, gzip_bomb, 413),
        ("POST", events, b"\n" * (33 * MIB), 413),
        ("POST", events, lines([{"type": "notice", "level": "info", "text": "x" * (17 * MIB)}]), 413),
        ("POST", events, '{"seq": 1, "type": "record", "value": ' + nested, 400),
        ("POST", events, b"\x1f\x8b torn", 400),
        ("PATCH", "/runs/1", nested, 400),
        ("POST", "/imports", gzip.compress(b"x" * MIB) * 600, 422),
        ("POST", "/imports", '{"plays": ' + nested, 422),
    ]:
        assert daemon.request(method, path, body).status == status, body[:40]

    # Each YAML alias doubles the one before it, as in the "billion laughs" attack.
    laughs = "  a0: &a0 [x, x]\n" + "".join(f"  a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
    log = f'PLAY [a] ***\nTASK [b] ***\nok: [one] => {{"a": {nested}\nok: [two] => \n  a: {nested}\nok: [three] => \n{laughs}'
    assert daemon.request("POST", "/imports", log).json["items"][0]["counts"]["ok"] == 3
    payloads = [daemon.get(f"/runs/1/results/{number}")["payload"] for number in (1, 2, 3)]
    # Each is kept as text. A long YAML payload is kept field by field.
    assert [set(payload) for payload in payloads] == [{"unparsed"}, {"a"}, {"unparsed"}]
    assert payloads[1]["a"].startswith("[[[[")


def test_stalled_clients_time_out_and_a_full_queue_refuses_a_batch(machine):
    # The daemon waits 30 seconds for a request's headers, and as long for the next part of its body.
    clock = ClockJump(machine.home, seconds=30)
    daemon = machine.serve(env=clock.env)

    def connect(request):
        port = int(daemon.url.rpartition(":")[2])
        client = socket.create_connection(("127.0.0.1", port), timeout=120)
        client.sendall(request)
        return client

    def head(length):
        return f"POST /api/v1/runs/{uuid.uuid4()}/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n".encode()

    silent = connect(b"GET /healthz HTTP/1.1\r\nHo")
    stalled = [connect(head(32 * MIB) + b" " * (31 * MIB)) for _ in range(3)]
    eventually(lambda: f"playlog_queue_bytes {93 * MIB}\n" in daemon.metrics())
    assert daemon.request("POST", f"/runs/{uuid.uuid4()}/events", b"\n" * (4 * MIB)).status == 503

    clock.jump()
    # Any request wakes the daemon, which then sees that the time is up.
    daemon.request("GET", "/healthz", root="")
    assert [client.recv(12) for client in stalled] == [b"HTTP/1.1 408"] * 3
    assert silent.recv(12) in (b"", b"HTTP/1.1 408")
    assert daemon.add(EVENTS)["status"] == "succeeded"


def test_a_sender_cannot_rewrite_or_bring_back_what_has_been_recorded(machine, daemon):
    run = daemon.add(playbook_events({"Ping": {"web1": "failed"}}))
    sender = Api(daemon.url, machine.run("token", "create", "ci", "--scope", "write").stdout.strip())
    forged = lines(playbook_events({}, uuid=run["uuid"], covers=999))
    imported = sender.request("POST", "/imports", forged).json["items"]
    assert [(run["outcome"], run["status"]) for run in imported] == [("unchanged", "failed")]
    assert sender.request("POST", "/imports", forged, force="true").status == 403
