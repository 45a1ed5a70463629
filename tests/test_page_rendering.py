"""Every branch of every template, over HTTP and with no browser.

Templates are strict, so a field that one reads and its context lacks makes the page a 500. A new branch of a template
needs a case here.
"""

import gzip
import html
import re
import uuid

import pytest

from support import SAMPLES, eventually
from support.events import lines, playbook_events
from support.machine import Machine

RUN_VIEWS = ["", "/tasks", "/results", "/hosts", "/grid", "/console", "/details", "/diff"]
PLAYBOOK = "/srv/deploy/site.yml"
START = "2024-05-01T09:00:00Z"
# A log with no times and no recap.
UNFINISHED_LOG = b"PLAY [Web] ***\nTASK [Ping] ***\nok: [web1]\n"
# Matches a tag such as <p class="hint"> or </p>.
TAG = re.compile(r"<[^>]*>")
# Matches the link in rel="next" href="./../runs/1/hosts?cursor=MzAw", from the site's root.
NEXT_LINK = re.compile(r'rel="next" href="[./]*([^"]*)"')

METADATA = {
    "playbook": PLAYBOOK,
    "repository": "/srv",
    "inventory": "production",
    "host_limit": "web*",
    "tags": ["deploy"],
    "skip_tags": ["slow"],
    "check_mode": True,
    "labels": [f"label{number}" for number in range(14)],
    "user": "ada",
    "controller": "bastion",
    "git_commit": "0123456789abcdef",
    "git_branch": "main",
    "git_dirty": True,
    "ci_url": "https://ci.example.invalid/1",
    "arguments": {"forks": 5},
}
LOOP = {
    "status": "failed",
    "changed": True,
    "delegated_to": "balancer",
    "payload": {"msg": "One or more items failed"},
    "items": [
        *[{"status": "ok", "label": "fine", "payload": ["not", "a", "map"]}] * 100,
        {"status": "failed", "label": "8080", "delegated_to": "proxy", "payload": {"msg": "port in use", "rc": 3}},
        {"status": "failed"},
    ],
}
RETRIED = {
    "status": "changed",
    "payload": {"stdout": "started", **{f"field{number}": number for number in range(201)}},
    "diff": "--- before\n+++ after\n@@ -1 +1 @@\n context\n-old\n+new\n",
    "retries": [{"attempt": number, "at": START, "payload": {"msg": "not yet"}} for number in range(1, 52)],
    "cut": True,
}
FACTS = {"status": "ok", "facts": True, "payload": {"ansible_facts": {"ansible_distribution": "Debian"}}}


def on_hosts(count, outcome):
    return {f"web{number}": outcome for number in range(1, count + 1)}


def with_source(events, content, **task_fields):
    """Adds the playbook's text to a run, and puts each of its tasks on line 5."""
    location = {"path": PLAYBOOK, "line": 5, **task_fields}
    located = [event | location if event["type"] == "task_start" else event for event in events]
    return [located[0], {"type": "file", "path": PLAYBOOK, "content": content}, *located[1:]]


def detailed_run():
    """A run that has every optional field, and every kind of result."""
    tasks = {
        "Gather": {"web1": FACTS},
        "Open ports": {"web1": LOOP},
        "Start": {"web1": RETRIED},
        "Check": {"web1": {"status": "ignored", "payload": {"msg": "wrong", "assertion": "1 == 2"}}},
        "Skip one": {"web1": "skipped"},
        "Skip two": {"web1": "skipped"},
        "Ping": {"web1": "ok", "db1": "unreachable"},
    }
    start, *rest = with_source(playbook_events(tasks, **METADATA), "- line\n" * 2001, handler=True, tags=["ports"])
    notice = {"type": "notice", "level": "warning", "text": "old syntax"}
    record = {"type": "record", "key": "release", "host": "web1", "value": {"version": 7}}
    return [start, notice, record, *rest]


def bare_run():
    """A run with only the fields that are required."""
    return [
        {"type": "run_start", "format": 1},
        {"type": "play_start"},
        {"type": "task_start", "play": 1},
        {"type": "result", "task": 1, "host": "bare", "status": "failed"},
        {"type": "task_start", "play": 1},
        {"type": "record", "key": "empty"},
        {"type": "recap", "hosts": {"bare": {"failed": 0}}},
        {"type": "run_end", "ending": "finished"},
    ]


def nightly_run(night):
    """One of ten runs in which tasks drift, need retries and take long. The last two fail."""
    at = f"2024-06-{night:02}T09:00:00Z"
    tasks = {f"Drift {number}": {"app": {"status": "changed", "message": "rewritten"}} for number in range(16)}
    tasks["Configure"] = {"app": {"status": "changed", "diff": "+port 80\n"}}
    tasks["Download"] = {"app": {"status": "ok", "retries": [{"attempt": 1}] * (night % 2)}}
    tasks["Build"] = {"app": {"status": "ok", "at": f"2024-06-{night:02}T09:00:{night * 5:02}Z"}}
    tasks["Verify"] = {"app": {"status": "failed", "message": "bad checksum"} if night >= 9 else "ok"}
    return with_source(playbook_events(tasks, at, name="nightly"), "- same\n")


def run_before_changes():
    tasks = {
        "Breaks": on_hosts(14, "ok"),
        "Stays broken": {"old": "failed"},
        "Recovers": {"web1": "failed"},
        "Changes": {"web1": "ok"},
        "Slows": {"web1": {"status": "ok", "at": "2024-05-01T09:00:01Z"}},
        "Removed": {"web1": "ok", "retired": "ok"},
    }
    return with_source(playbook_events(tasks, name="compared", user="ada"), "- before\n")


def run_after_changes():
    tasks = {
        "Breaks": on_hosts(14, {"status": "failed", "message": "disk full"}),
        "Stays broken": {"old": "failed"},
        "Recovers": {"web1": "ok"},
        "Changes": {"web1": "changed"},
        "Slows": {"web1": {"status": "ok", "at": "2024-05-01T09:00:30Z"}},
        **{f"Added {number}": {"web2": "ok"} for number in range(101)},
        "Last": {"new": "ok"},
    }
    return with_source(playbook_events(tasks, name="compared", user="bob"), "- after\n")


def wide_run():
    """A run whose lists need second pages. Its hosts differ enough to overflow the grid."""
    tasks = {}
    for bit in range(6):
        tasks[f"Step {bit}"] = {f"node{host}": "changed" if host >> bit & 1 else "ok" for host in range(301)}
    for number in range(11):
        tasks[f"Failure {number}"] = {"node0": "failed"}
    return playbook_events(tasks, name="wide")


def aborted_run():
    ending = {"type": "run_end", "ending": "aborted", "error": "no such role: haproxy"}
    return [*playbook_events({}, finish=False, name="aborted"), ending]


def add_history(machine, daemon):
    """Stores a varied history, and returns the ids of its runs by name."""
    runs = {
        "detailed": detailed_run(),
        "bare": bare_run(),
        "before": run_before_changes(),
        "after": run_after_changes(),
        "wide": wide_run(),
        "aborted": aborted_run(),
        "running": playbook_events({"Wait": {"web1": "skipped"}}, finish=False),
        **{f"night{night}": nightly_run(night) for night in range(1, 11)},
    }
    ids = {name: daemon.add(events)["id"] for name, events in runs.items()}

    logs = {
        "verbose_log": SAMPLES / "2.19-vvv-site.log",
        "partial_log": SAMPLES / "2.19-nook-site.log",
        "unfinished_log": machine.write("unfinished.log", UNFINISHED_LOG),
    }
    for name, path in logs.items():
        (run,) = machine.json("import", path, "--url", daemon.url)
        ids[name] = run["id"]
    return ids


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """A daemon for tests that only read. Its `run_ids` name its runs."""
    machine = Machine(tmp_path_factory.mktemp("history"))
    daemon = machine.serve("--incomplete-after", 3600)
    daemon.run_ids = add_history(machine, daemon)
    yield daemon
    machine.close()


def get_html(daemon, path, status=200):
    reply = daemon.request("GET", path, headers={"Accept": "text/html"}, root="")
    assert reply.status == status, (path, reply.body)
    return reply.body.decode()


def text_of(page):
    """The page without its tags, and with single spaces."""
    return " ".join(html.unescape(TAG.sub("", page)).split())


def assert_shows(page, *phrases):
    text = text_of(page)
    assert [phrase for phrase in phrases if phrase not in text] == [], text


def upload(daemon, content, file_name="play.log"):
    part_header = f'--x\r\nContent-Disposition: form-data; name="log"; filename="{file_name}"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    body = part_header.encode() + content + b"\r\n--x--\r\n"
    return daemon.request("POST", "/upload", body, headers, root="").body.decode()


# Each path, with runs named as in `add_history`, and phrases that its page must show.
PAGES = {
    "/": ["Ad-hoc command", "check mode", "+2", "no such role: haproxy", "Breaks on web1, and 14 more"],
    "/?user=ada&status=failed": ["user: ada ✕", "Clear"],
    "/?label=none": ["No runs match."],
    "/hosts?host=none": ["No hosts match."],
    "/hosts/web1": ["Debian", "All facts", "Failures", "Changes"],
    "/hosts/app": ["Drift 15", "+port 80", "See all"],
    "/hosts/app?series=none": ["None match."],
    "/hosts/web1/facts": ["as gathered in run", "ansible_distributionDebian"],
    "/hosts/bare/facts": ["No run has gathered its facts."],
    "/tasks?task=Build": ["quickest 5.0s · median 27.5s · slowest 50.0s"],
    "/tasks?task=none": ["No tasks match."],
    "/tasks?status=failed": ["(no name)"],
    "/search?q=disk+full": ["disk full", "on web1, web10, web11"],
    "/search?q=haproxy": ["aborted", "no such role: haproxy"],
    "/search?q=absent": ["No results match.", "Every word must be in one result"],
    "/search?host=bare": ["(no name)", "on bare"],
    "/insights": ["Drift 0 site.yml:5", "and 2 more", "There are more", "Download", "Build"],
    "/insights?series=none": ["Looked at no runs.", "Nothing to judge"],
    "/upload": ["Upload a log"],
    "/sign-in?next=hosts": ["Sign in"],
    "/runs/{detailed}": [
        "by ada on bastion",
        "01234567 on main, modified",
        "CI job",
        "item 8080 and 1 more",
        "exit code 3",
        "deploy/site.yml:5",
        "1 ignored and 0 rescued",
        "2 skipped tasks",
        "Ping handler",
        "Details 1 notice",
    ],
    "/runs/{detailed}/results?q=port": ["port in use"],
    "/runs/{detailed}/results": ["Show skipped results too"],
    "/runs/{detailed}/console": ["RUNNING HANDLER [Open ports]", "[web1 -> balancer] (102 items)", "PLAY RECAP"],
    "/runs/{detailed}/details": ["old syntax", "forks5", "release on web1", "deploy/site.yml 14007 bytes"],
    "/runs/{detailed}/results/2": ["failed, changed", "8080 → proxy port in use", "Items from 101 of 102", "Source"],
    "/runs/{detailed}/results/3": ["51 earlier attempts, the last 50", "too large to keep", "2 more fields"],
    "/runs/{detailed}/results/4": ["message", "wrong"],
    "/runs/{detailed}/files/1?line=5": ["Later lines"],
    "/runs/{detailed}/files/1?line=2001": ["Earlier lines"],
    "/runs/{bare}": ["The source does not show its message.", "bare has failed=0 against 1.", "Play 1"],
    "/runs/{bare}/results/1": ["It said nothing.", "Its source does not show the command line."],
    "/runs/{bare}/diff": ["Nothing to compare: run 2 has no name or playbook"],
    "/runs/{after}": ["web12 and 2 more", "new in this run", "The other 7 tasks", "Where the time went"],
    "/runs/{after}/diff?against={before}": [
        "Newly failed",
        "web1: disk full",
        "and 6 more",
        "Still failing",
        "Recovered",
        "Other status",
        "+- after",
        "ada → bob",
        "1.0s → 30.0s",
        "Tasks added the first 100",
        "Tasks gone Removed",
        "Hosts added new",
        "Hosts gone retired",
    ],
    "/runs/{night10}": ["2 runs in a row", "What changed since it last worked?"],
    "/runs/{night3}/diff": ["No differences."],
    "/runs/{wide}": ["Next of 11 kinds of failure", "All 301 hosts", "did not fit", "The hosts that share a column"],
    "/runs/{wide}/hosts?host=none": ["No hosts match."],
    "/runs/{aborted}": ["The run was aborted"],
    "/runs/{aborted}/tasks": ["No task has started."],
    "/runs/{aborted}/grid": ["No tasks yet."],
    "/runs/{aborted}/console": ["ERROR no such role"],
    "/runs/{aborted}/diff?against={night1}": ["The run was aborted", "not reached"],
    "/runs/{running}": ["Now at Wait, since 2024-05-01 09:00:00 UTC: 1 skipped so far.", "Results by host"],
    "/runs/{partial_log}": ["(the file's time)", "The source shows fewer results than the recap counts."],
    "/runs/{unfinished_log}": ["the log stops before the recap, at Ping."],
}


@pytest.mark.parametrize("path", PAGES)
def test_a_page_shows_its_conditional_parts(history, path):
    assert_shows(get_html(history, path.format(**history.run_ids)), *PAGES[path])


@pytest.mark.parametrize("name", ["detailed", "bare", "aborted", "running", "verbose_log", "unfinished_log"])
def test_every_view_and_the_export_render_for_each_kind_of_run(history, name):
    run_id = history.run_ids[name]
    for view in RUN_VIEWS:
        assert_shows(get_html(history, f"/runs/{run_id}{view}"), f"#{run_id}")
    assert_shows(get_html(history, f"/api/v1/runs/{run_id}/export?format=html"), "every failure and change")


@pytest.mark.parametrize(
    ("path", "phrase"),
    [
        ("/hosts", "First page"),
        ("/runs/{wide}/hosts", "First page"),
        ("/runs/{wide}/console", "and 101 other hosts"),
    ],
)
def test_a_long_list_leads_to_its_last_page(history, path, phrase):
    page = get_html(history, path.format(**history.run_ids))
    while next_link := NEXT_LINK.search(page):
        page = get_html(history, "/" + html.unescape(next_link[1]))
    assert_shows(page, phrase)


def test_an_error_is_a_page(history):
    assert_shows(get_html(history, "/runs/999", status=404), "Not Found", "there is no run 999")


def test_an_empty_history_says_how_to_begin(daemon):
    assert_shows(get_html(daemon, "/"), "No runs yet", "Import")
    assert_shows(get_html(daemon, "/hosts"), "No hosts yet.")


def test_a_silent_run_says_where_it_stopped(machine):
    daemon = machine.serve("--incomplete-after", 1)
    daemon.add(playbook_events({"Wait": {}}, finish=False))
    eventually(lambda: daemon.get("/runs/1")["status"] == "incomplete")
    assert_shows(get_html(daemon, "/runs/1"), "its controller fell silent, at Wait.")


def test_the_export_of_a_large_run_says_what_it_leaves_out(daemon):
    changed = on_hosts(1001, "changed")
    daemon.add(playbook_events({"Ping": on_hosts(1, "ok"), "Copy": changed, "Restart": changed}))
    assert_shows(
        get_html(daemon, "/api/v1/runs/1/export?format=html"),
        "1 ok and 0 skipped results; the payloads of changes after the first 2000; the rows past 1000",
    )


def test_an_upload_says_when_it_cannot_read_a_file(daemon):
    assert_shows(upload(daemon, b"milk\n"), "The file could not be read: no Ansible output")

    # A file is read in large pieces, so runs are only stored before the error if much text comes between them.
    two_runs = (SAMPLES / "2.9-default-site.log").read_bytes() + (SAMPLES / "2.22-default-site.log").read_bytes()
    torn = gzip.compress(two_runs + UNFINISHED_LOG + b"other output\n" * 50_000)[:-10]
    assert_shows(upload(daemon, torn), "The file could not be read to its end")

    with_dense_output = two_runs + b"PLAY 1: WEB\n"
    assert_shows(upload(daemon, with_dense_output), "A part of it cannot be read: the dense callback's output")


def test_an_upload_points_out_a_copy_and_a_deleted_run(daemon):
    upload(daemon, UNFINISHED_LOG)
    assert_shows(upload(daemon, UNFINISHED_LOG, "copy.log"), "It has the same text as run 1")

    daemon.request("DELETE", "/runs/1")
    assert_shows(upload(daemon, UNFINISHED_LOG), "Passed over 1 run that had been deleted.")


def test_an_upload_lists_only_its_first_runs(daemon):
    journals = ""
    for _ in range(101):
        journals += lines(playbook_events({}, uuid=str(uuid.uuid4())))
    assert_shows(upload(daemon, journals.encode()), "It holds 101 runs; these are the first 100.")


def test_signing_in_sets_a_cookie_that_the_pages_notice(machine, daemon):
    token = machine.run("token", "create", "reader", "--scope", "read").stdout.strip()

    refused = daemon.request("POST", "/sign-in", "token=plg_unknown", root="")
    assert refused.status == 403
    assert_shows(refused.body.decode(), "That token is unknown")

    from_https = {"Origin": daemon.url.replace("http:", "https:")}
    accepted = daemon.request("POST", "/sign-in", f"token={token}", from_https, root="")
    cookie, *attributes = accepted.headers["Set-Cookie"].split("; ")
    assert cookie.startswith("playlog_token=")
    assert token.removeprefix("plg_") not in cookie
    assert sorted(attributes) == ["HttpOnly", "Max-Age=2592000", "SameSite=Lax", "Secure"]
    assert_shows(daemon.request("GET", "/", headers={"Cookie": cookie}, root="").body.decode(), "Sign out")

    signed_out = daemon.request("POST", "/sign-out", root="")
    attributes = signed_out.headers["Set-Cookie"].split("; ")
    assert sorted(attributes) == ["HttpOnly", "Max-Age=0", "SameSite=Lax", "playlog_token="]
