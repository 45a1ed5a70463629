"""A search finds what was pasted, says what it looked for, and sums up when and where it was seen."""

import html
import re

import pytest

from support.controller import Ansible
from support.events import playbook_events
from support.machine import Machine

INVENTORY = """
all:
  hosts: {web1: {}, web2: {}}
  vars: {ansible_connection: local, ansible_python_interpreter: "{{ ansible_playbook_python }}"}
"""
HOSTS = ["web1", "web2"]
FAILING_TASKS = ["Build", "Test", "Connect", "Sign in", "Lock", "Inspect", "Mount", "Run a tool", "Greet"]
FAILING_TASKS += ["Check health"]
VERSIONS = ["2.9", "2.19", "newest"]
FORMATS = ["json", "yaml"]
# Matches the line break before a task's banner, an error or a failure.
ENTRY_START = re.compile(r"\n(?=TASK \[|\[ERROR\]: |fatal: |\.\.\.ignoring|PLAY RECAP)")


def record_errors(folder, version, result_format):
    """Leaves what Ansible printed in output.log, and the recorded run in run.jsonl."""
    machine = Machine(folder)
    try:
        ansible = Ansible(machine, version)
        (ansible.folder / "inventory.yml").write_text(INVENTORY)
        env = {"ANSIBLE_CALLBACK_RESULT_FORMAT": result_format}
        if version == "2.9" and result_format == "yaml":
            env["ANSIBLE_STDOUT_CALLBACK"] = "yaml"
        run = ansible.record(machine.serve(), "errors.yml", env=env)
        machine.write("output.log", run["output"])
        machine.write("run.jsonl", machine.run("export", run["id"]).stdout)
    finally:
        machine.close()


class Printed:
    """The output of errors.yml, cut up as people copy it."""

    def __init__(self, shared_folders, version, result_format):
        self.folder = shared_folders.get(
            f"errors-{version}-{result_format}", lambda folder: record_errors(folder, version, result_format)
        )
        self.entries = {}
        for entry in ENTRY_START.split((self.folder / "output.log").read_text()):
            if banner := re.match(r"TASK \[(.*)\]", entry):
                task = self.entries.setdefault(banner[1], [])
            if self.entries and not entry.startswith("PLAY RECAP"):
                task.append(entry)

    def whole_task(self, task):
        return "\n".join(self.entries[task])

    def fatal(self, task):
        [entry] = [entry for entry in self.entries[task] if entry.startswith("fatal: [web1]")]
        return entry

    def errors(self, task):
        return [entry for entry in self.entries[task] if entry.startswith("[ERROR]")]


@pytest.fixture
def printed(shared_folders):
    return Printed(shared_folders, "2.19", "yaml")


def found(api, text, **query):
    return sorted((result["task"], result["host"]) for result in api.list("/results", q=text, **query))


def on_both_hosts(task):
    return [(task, host) for host in HOSTS]


def failure(message, **payload):
    return {"status": "failed", "payload": {"msg": message, **payload}}


def page_text(api, **query):
    reply = api.request("GET", "/search", root="", **query)
    assert reply.status == 200, reply.body
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", reply.body.decode())).split())


def aborted_events(error, at):
    events = playbook_events({}, at=at, finish=False)
    return [*events, {"type": "run_end", "ending": "aborted", "at": at, "error": error}]


@pytest.mark.parametrize("result_format", FORMATS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_paste_of_real_output_finds_that_failure_on_every_host(
    machine, api, db, shared_folders, version, result_format
):
    printed = Printed(shared_folders, version, result_format)
    machine.run("import", printed.folder / "run.jsonl", "--db", db)

    for task in FAILING_TASKS:
        # The two hosts fail in different ways only in this task.
        like_web1 = [("Mount", "web1")] if task == "Mount" else on_both_hosts(task)
        fatal = printed.fatal(task)
        whole_task = printed.whole_task(task)
        for paste, expected in [(fatal, like_web1), (whole_task, on_both_hosts(task))]:
            assert found(api, paste) == expected, paste
            # A browser sends line breaks as CRLF, and a field of one line has spaces in their place.
            assert found(api, paste.replace("\n", "\r\n")) == expected, paste
            assert found(api, paste.replace("\n", " ")) == expected, paste

        for error in printed.errors(task):
            up_to_origin = re.match(r"(?s).*?\nOrigin: [^\n]*", error)[0]
            for paste in (error, up_to_origin):
                hosts = HOSTS if task != "Mount" else ["web1" if "volume" in paste.split("\n")[0] else "web2"]
                assert found(api, paste) == [(task, host) for host in hosts], paste
        assert printed.errors(task) or version == "2.9"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_paste_finds_the_failure_in_an_imported_log_of_another_version(machine, daemon, shared_folders, version):
    machine.run("import", Printed(shared_folders, version, "json").folder / "output.log")
    for other_version in VERSIONS:
        printed = Printed(shared_folders, other_version, "yaml")
        for task in ("Build", "Connect", "Lock", "Inspect", "Mount", "Greet", "Check health"):
            assert found(daemon, printed.whole_task(task)) == on_both_hosts(task), printed.whole_task(task)


def test_the_command_and_the_page_take_a_paste_and_say_what_they_looked_for(machine, api, db, printed):
    machine.run("import", printed.folder / "run.jsonl", "--db", db)
    paste = printed.whole_task("Mount")

    given = machine.run("search", paste, "--db", db)
    piped = machine.run("search", "-", "--url", api.url, stdin=paste.encode())
    assert given.stdout == piped.stdout
    assert re.search(r"seen +2 times in 1 run, on 2 hosts", given.stdout)
    for said in (given.stderr, piped.stderr, page_text(api, q=paste)):
        assert "“the volume is busy” in failures" in said
        assert "“the quota is used up” in failures" in said

    secret = machine.run("search", printed.fatal("Connect"), "--db", db)
    assert "“cannot open postgres://app” and “db/shop”" in secret.stderr
    assert "Horse" not in secret.stdout + secret.stderr


def test_an_error_with_its_cause_finds_a_stored_message_that_lacks_the_cause(api, printed):
    hosts = {
        "old": {"status": "failed", "message": "Error executing command."},
        "same": failure("Error executing command: [Errno 2] No such file or directory: b'/no/such/tool'"),
        "other": failure("Error executing command: [Errno 13] Permission denied: b'/etc/passwd'"),
    }
    api.add(playbook_events({"Run a tool": hosts}))
    for paste in (printed.errors("Run a tool")[0], printed.whole_task("Run a tool")):
        assert [host for _, host in found(api, paste)] == ["old", "same"]


def test_a_search_is_masked_by_the_rules_and_patterns_that_masked_the_text(machine, db):
    config = machine.write("config.toml", "[redact]\npatterns = ['acme\\d+']\n")
    api = machine.serve("--db", db, "--config", config)
    line = "login as acme1234 with password=hunter2 was refused"
    api.add(playbook_events({"Sign in": {"web1": failure(line)}}))

    for text in (line, f'"{line}"', f'fatal: [web9]: FAILED! => {{"msg": "{line}"}}'):
        answer = api.get("/search", q=text)
        assert len(answer["items"]) == 1, text
        assert not re.search("acme1234|hunter2", str(answer)), text
    assert "secret was left out" in api.get("/search", q=line)["summary"]["notes"][0]


def test_the_summary_says_since_when_how_often_and_where(machine, api, db):
    full = failure("disk full")
    # The runs arrive in another order than they started in.
    nights = {2: {"web1": full, "web2": full}, 4: {"web1": "ok"}, 1: {"web2": full}, 3: {"web2": full, "db1": "ok"}}
    ids = {}
    for night, hosts in nights.items():
        ids[night] = api.add(playbook_events({"Copy": hosts}, at=f"2024-05-0{night}T09:00:00Z"))["id"]

    for query in ({}, {"limit": 1}, {"limit": 1, "oldest_first": "true"}):
        summary = api.get("/search", q="disk full", **query)["summary"]
        assert (summary["first_seen"]["run_id"], summary["last_seen"]["run_id"]) == (ids[1], ids[3])
        assert summary["first_seen"]["at"].startswith("2024-05-01T09:00")
        assert summary["how_often"] == "4 times in 3 runs, on 2 hosts"
        assert summary["hosts"] == [{"name": "web2", "result_count": 3}, {"name": "web1", "result_count": 1}]
    assert api.get("/search", q="disk full", host="web1")["summary"]["how_often"] == "1 time in 1 run, on 1 host"
    assert api.get("/search", q="absent")["summary"]["first_seen"] is None

    output = machine.run("search", "disk full", "--db", db, "-n", 1).stdout
    assert re.search(rf"first +2024-05-01 09:00, .* in run {ids[1]} on web2\n +last +2024-05-03", output)
    assert re.search(r"hosts +web2 \(3\), web1 \(1\)", output)
    text = page_text(api, q="disk full")
    assert re.search(rf"First seen ?2024-05-01 09:00:00 UTC in run {ids[1]} on web2", text)
    assert "4 times in 3 runs, on 2 hosts" in text


def test_oldest_first_is_the_same_list_backwards_on_every_page(machine, api, db):
    hosts = {f"web{number}": failure("disk full") for number in range(3)}
    for day in (3, 1, 2, 2, 5, 4, 2):
        api.add(playbook_events({"Copy": hosts, "Retry": hosts}, at=f"2024-05-0{day}T09:00:00Z"))

    for query in ({"q": "disk"}, {"q": "disk", "host": "web1"}, {"status": "failed"}):
        newest_first = api.list("/results", **query)
        assert len(newest_first) >= 14
        assert api.list("/results", oldest_first="true", limit=5, **query) == newest_first[::-1]
    assert machine.json("search", "disk", "--oldest-first", "-n", 1, "--db", db)[0]["run_id"] == 2


def test_a_count_that_stops_early_says_so_and_still_knows_both_ends(machine, api, db):
    hosts = {f"web{number}": failure("disk full") for number in range(400)}
    for day in (1, 2, 3):
        api.add(playbook_events({"Copy": hosts}, at=f"2024-05-0{day}T09:00:00Z"))
    api.add(playbook_events({"Ping": dict.fromkeys(hosts, "ok")}))
    assert api.get("/search", q="ping")["summary"]["how_often"].startswith("more than 100 times")

    summary = api.get("/search", q="disk")["summary"]
    assert (summary["is_count_complete"], summary["result_count"]) == (False, 1000)
    assert (summary["first_seen"]["run_id"], summary["first_seen"]["number"]) == (1, 1)
    assert re.search("more than 1000 times.*Count further", page_text(api, q="disk"))
    assert "--count-up-to" in machine.run("search", "disk", "--db", db).stderr

    for query in ({"q": "disk", "count_up_to": 1200}, {"q": 'fatal: [a]: FAILED! => {"msg": "disk full"}'}):
        summary = api.get("/search", **query)["summary"]
        assert (summary["is_count_complete"], summary["result_count"]) == (True, 1200)


def test_every_aborted_run_is_counted_and_those_not_listed_are_named(machine, api, db):
    paste = "ERROR! the role 'haproxy' was not found\n\nThe error appears to be in '/srv/site.yml': line 3"
    for minute in range(21):
        api.add(aborted_events("the role 'haproxy' was not found", f"2024-05-01T09:{minute:02}:00Z"))
    assert machine.run("search", paste, "--db", db).stdout.count("aborted") == 21
    assert page_text(api, q=paste).count("aborted") == 21
    summary = api.get("/search", q=paste)["summary"]
    assert (summary["first_seen"]["run_id"], summary["last_seen"]["run_id"]) == (1, 21)
    assert api.get("/search", q=paste, task="Copy")["summary"]["aborted_run_count"] == 0

    for _ in range(82):
        api.add(aborted_events("the role 'haproxy' was not found", "2024-05-02T09:00:00Z"))
    text = page_text(api, q=paste)
    assert "103 times in 103 runs" in text
    assert "The list leaves out 3 aborted runs" in text


def test_output_with_more_words_than_the_index_holds_keeps_both_ends_and_is_named(machine, api, db):
    stdout = " ".join(f"word{number:07}" for number in range(60_000))
    api.add(playbook_events({"Dump": {"web1": {"status": "ok", "payload": {"stdout": stdout}}}}, name="large"))
    api.add(playbook_events({"Dump": {"web1": "ok"}}, name="small"))
    assert found(api, "word0000000 word0059999") == [("Dump", "web1")]

    answer = api.get("/search", q="word0040000")
    assert (answer["items"], answer["summary"]["partly_indexed_run_count"]) == ([], 1)
    assert "over 512 KiB" in machine.run("search", "word0040000", "--db", db).stderr
    assert "over 512 KiB" in page_text(api, q="word0040000")
    assert api.get("/search", q="word0040000", series="small")["summary"]["notes"] == []


def test_a_search_says_when_it_used_only_part_of_its_text(daemon):
    many_words = " ".join(f"word{number}" for number in range(65))
    many_errors = "\n".join(f'fatal: [web]: FAILED! => {{"msg": "status {number}"}}' for number in range(21))
    for text, note in [(many_words, "first 64 words"), (many_errors, "21 different messages")]:
        [said] = daemon.get("/search", q=text)["summary"]["notes"]
        assert note in said


def test_a_pasted_unreachable_host_finds_the_others_that_failed_in_the_same_way(daemon):
    def refusal(address, reason):
        return f"Failed to connect to the host via ssh: ssh: connect to host {address} port 22: {reason}"

    reasons = {"192.0.2.1": "Connection refused", "web2": "Connection refused", "web3": "No route to host"}
    hosts = {host: {"status": "unreachable", "payload": {"msg": refusal(host, why)}} for host, why in reasons.items()}
    daemon.add(playbook_events({"Ping": hosts}))
    paste = f'fatal: [db1]: UNREACHABLE! => {{"msg": "{refusal("192.0.2.9", "Connection refused")}"}}'
    assert found(daemon, paste) == [("Ping", "192.0.2.1"), ("Ping", "web2")]
