"""Every example in the manual is taken from its page and run, or loaded by the program that reads it.

Each page is followed from top to bottom in one terminal. "Changing the manual" in docs/contributing.md has the rules.
"""

import configparser
import contextlib
import functools
import json
import re
import shutil
import socket
import sqlite3
import subprocess
import uuid

import pytest

from support import BINARY, ROOT, missing
from support import manual_world as world
from support.api import Reply
from support.balancer import Server
from support.controller import Ansible
from support.events import lines, playbook_events
from support.manual import PAGES, Terminal, blocks_of, commands_with_output, output_matches, page_name

BLOCKS = [block for path in PAGES for block in blocks_of(path)]

# In these three tables, a key is a page and a text that only one of its blocks has.
NOT_RUN = {
    ("architecture.md", "─► events ─►"): "It is a diagram.",
    ("contributing.md", "tests/run -k NAME"): "It runs these tests.",
    ("contributing.md", "cargo test --release"): "It compiles a release build, and then searches for a long time.",
    ("contributing.md", "PLAYLOG_TEST_CASES"): "It runs other tests, with a random seed.",
    ("contributing.md", "tests/pin-env"): "It asks a registry for new versions, and changes the repository.",
    ("contributing.md", "support.releases"): "It writes a release's samples into the repository.",
    ("installing.md", "cargo install"): "It compiles a release build.",
    ("installing.md", "packaging/build"): "It compiles a release build. test_packages.py runs it with --debug.",
    ("installing.md", "sudo -u playlog"): "It needs root, and the user that the Debian package makes.",
    ("performance.md", "benches/run"): "It runs the benchmarks, which take over an hour.",
    ("postgresql.md", "sudo -u postgres"): "It needs root and the system's PostgreSQL, and asks for a password.",
}
EXIT_STATUS = {("tutorial.md", "echo 'workers: 4'"): 2}
RUN_WITH_SIGN_ON = [
    ("teams.md", "token create web-ci"),
    ("teams.md", "[sign_in.oidc]"),
    ("teams.md", "token revoke --person"),
]

# These tests read all of a page's blocks in one language, because they have the history or the server for them.
RUN_ELSEWHERE = {
    ("ci.md", "sh"): "test_fleet_week.py",
    ("ci.md", "yaml"): "test_fleet_week.py",
    ("fleet.md", "sh"): "test_fleet_week.py",
    ("insights.md", "sh"): "test_reports.py",
    ("investigating.md", "sh"): "test_reports.py",
    ("operating.md", "nginx"): "test_nginx.py",
}

# An example that finds nothing shows nothing, and may have a wrong filter.
EMPTY_ANSWER = re.compile(r'^No (matching|open failures)|"items":\[\]', re.M)


def block_with(page, text):
    found = [block for block in BLOCKS if block.page == page and text in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have {text!r}"
    return found[0]


def blocks_to_run(page):
    left_out = {block_with(*key) for key in [*NOT_RUN, *RUN_WITH_SIGN_ON] if key[0] == page}
    own_blocks = [block for block in BLOCKS if block.page == page and block not in left_out]
    return [block for block in own_blocks if (page, block.language) not in RUN_ELSEWHERE]


def run_commands(terminal, block, request):
    statuses = {block_with(*key): status for key, status in EXIT_STATUS.items()}
    output = terminal.run(block.text, statuses.get(block, 0))
    assert not EMPTY_ANSWER.search(output), output
    assert "[WARNING]: playlog" not in output, output


def run_session(terminal, block, request):
    commands = commands_with_output(block.text)
    assert commands
    for command, shown in commands:
        output = terminal.run(command)
        assert output_matches(terminal.rewrite(shown), output), output


def load_daemon_config(terminal, block, request):
    folder = terminal.machine.home / f"config-{block.line}"
    folder.mkdir()
    if "[tls]" in block.text:
        world.add_certificate(folder)

    with Server(lambda *request: Reply(200, {}, b"")) as other_service:
        text = re.sub(r"https://\w+\.example\.org", other_service.url, block.text)
        text = text.replace("/var/lib/playlog", str(folder)).replace(":8642", ":0")
        config = terminal.machine.write(folder / "config.toml", text)
        # With a database of its own, the example's retention deletes nothing that later examples need.
        database = [] if text.startswith("db = ") else ["--db", folder / "playlog.db"]
        terminal.machine.serve("--config", config, *database).kill()
    assert (folder / "playlog.db").exists()


def load_ansible_config(terminal, block, request):
    """Ansible ignores a setting that it does not know, so this asks it which ones it took from the file."""
    parser = configparser.ConfigParser()
    parser.read_string(block.text)
    config = terminal.machine.write(f"config-{block.line}.cfg", block.text)
    callback = parser.get("defaults", "callbacks_enabled", fallback="playlog")

    for section in parser.sections():
        kind = {"defaults": "base", "callback_playlog": f"callback {callback}"}[section]
        # The terminal sets this one variable, which would override the file.
        command = f"env -u PLAYLOG_FINAL_WAIT ANSIBLE_CONFIG={config} ansible-config dump --only-changed --type {kind}"
        dump = terminal.run(command)
        assert dump.count(f"({config}) = ") == len(parser[section]), dump


def load_playbook(terminal, block, request):
    playbook = terminal.machine.write(f"playbook-{block.line}.yml", block.text)
    terminal.run(f"ansible-playbook --syntax-check {playbook}")
    # The check passes over variables, so a role's own list of them is asked.
    variables = (ROOT / "packaging/collection/roles/daemon/meta/argument_specs.yml").read_text()
    for name in re.findall(r"(playlog_\w+):", block.text):
        assert f"{name}:" in variables


def load_events(terminal, block, request):
    """The daemon ignores a field that it does not know, so this looks for each in the run's export."""
    events = [json.loads(line) for line in block.text.splitlines()]
    fields = {name for event in events for name in event}
    if events[0]["type"] == "run_start":
        run, body = events[0]["uuid"], block.text
    else:
        without_numbers = [{name: event[name] for name in event.keys() - {"seq"}} for event in events]
        run, body = uuid.uuid4(), lines([{"type": "run_start", "format": 1}, *without_numbers])

    reply = terminal.daemon.request("POST", f"/runs/{run}/events", body)
    assert reply.json == {"acked": body.count("\n")}
    export = terminal.run(f"playlog export {run} --format events")
    assert fields <= {name for line in export.splitlines() for name in json.loads(line)}


def load_log(terminal, block, request):
    [run] = terminal.machine.json("import", terminal.machine.write("example.log", block.text))
    assert terminal.daemon.list(f"/runs/{run['id']}/results")
    assert run["time_source"] == "run"


def run_sql(terminal, block, request):
    if block.text.startswith("SELECT"):
        with contextlib.closing(sqlite3.connect(terminal.machine.home / world.DEFAULT_DATABASE)) as database:
            assert database.execute(block.text).fetchall()
        return

    postgres = request.getfixturevalue("postgres")
    database = postgres.new_database()
    terminal.machine.run("copy", "--from", world.DEFAULT_DATABASE, "--to", database)
    [role] = re.findall(r"CREATE ROLE (\w+)", block.text)
    assert postgres.sql(database, block.text, f"SET ROLE {role}", "SELECT * FROM playlog_open_failures")


RUNNERS = {
    "console": run_session,
    "ini": load_ansible_config,
    "json": load_events,
    "sh": run_commands,
    "sql": run_sql,
    "text": load_log,
    "toml": load_daemon_config,
    "yaml": load_playbook,
}


def start_with_nothing(terminal, request):
    # The fixture has installed the callback, which these pages must do themselves.
    shutil.rmtree(terminal.machine.home / ".ansible/plugins")


def start_with_history(terminal, request):
    world.copy_history(request.getfixturevalue("shared_folders"), terminal.machine)
    world.add_project(terminal)
    terminal.serve()


def start_with_collection(terminal, request):
    start_with_history(terminal, request)
    world.link_collection(terminal)


def start_for_awx_and_pull(terminal, request):
    if not shutil.which("jq"):
        missing("there is no jq on PATH")
    terminal.serve()
    world.add_collection(terminal)
    world.add_repository_to_pull(terminal)
    # This machine stopped pulling long ago.
    terminal.daemon.add(playbook_events({"Ping": {"web-07": "ok"}}, playbook="local.yml"))
    awx = world.awx_server()
    request.addfinalizer(awx.__exit__)
    terminal.replacements["https://awx.example.org"] = awx.url


def start_for_failures(terminal, request):
    start_with_history(terminal, request)
    [failure] = terminal.daemon.list("/failures", host="web-02")
    terminal.replacements["3f9a1c07d2b64e58"] = failure["id"]


def start_for_ara(terminal, request):
    world.add_project(terminal)
    world.add_ara(terminal)
    terminal.serve()


def start_for_postgresql(terminal, request):
    world.copy_history(request.getfixturevalue("shared_folders"), terminal.machine)
    postgres = request.getfixturevalue("postgres")
    database = postgres.new_database()
    address = f"127.0.0.1:{postgres.port}"
    with_two_servers = database.replace(address, f"{address},{address}")
    terminal.replacements["postgres://playlog@db.example.org/playlog?sslmode=verify-full"] = database
    terminal.replacements["postgres://playlog@db1,db2/playlog"] = with_two_servers


def start_for_upgrading(terminal, request):
    world.restore_first_release(terminal)
    terminal.env["ANSIBLE_CALLBACKS_ENABLED"] = "playlog"


# Any other page starts with the shared history.
STARTS = {
    "README.md": start_with_nothing,
    "awx-and-pull.md": start_for_awx_and_pull,
    "failures.md": start_for_failures,
    "from-ara.md": start_for_ara,
    "installing.md": start_with_collection,
    "packaging/collection/README.md": start_with_collection,
    "packaging/collection/roles/daemon/README.md": start_with_collection,
    "postgresql.md": start_for_postgresql,
    "tutorial.md": start_with_nothing,
    "upgrading.md": start_for_upgrading,
}

# What must be true after a page whose examples show no output: a command, and what it then prints.
OUTCOMES = {
    "README.md": ("cat ansible.cfg", "callbacks_enabled = playlog"),
    "awx-and-pull.md": (
        "playlog runs --source runner; playlog hosts",
        rf"matches\n(?s:.*)\n{re.escape(socket.gethostname())} +ok",
    ),
    "from-ara.md": ("playlog runs --source ara --json | wc -l", "^2$"),
    "masking.md": ("playlog failing --host web-07", r"the-leaked-\*{8}"),
    "postgresql.md": ("playlog runs --json | wc -l", "^13$"),
    "teams.md": ("playlog runs --team web", "site.yml"),
    "upgrading.md": ("playlog audit --action dismiss", "localhost"),
}


@pytest.mark.parametrize("page", [name for name in map(page_name, PAGES) if blocks_to_run(name)])
def test_a_reader_can_follow_the_page(request, machine, page):
    ansible = Ansible(machine, "peers" if page == "from-ara.md" else "2.19")
    folder = machine.home / "project"
    folder.mkdir()
    terminal = Terminal(ansible, folder)
    STARTS.get(page, start_with_history)(terminal, request)

    for block in blocks_to_run(page):
        # pytest shows this if the block fails.
        print(block)
        if block.file_name:
            machine.write(terminal.folder / block.file_name, block.text)
        else:
            assert block.language in RUNNERS, f"no test covers {block}"
            RUNNERS[block.language](terminal, block, request)

    if page in OUTCOMES:
        command, pattern = OUTCOMES[page]
        output = terminal.run(command)
        assert re.search(pattern, output), output


def test_each_block_that_is_left_to_another_test_is_read_by_it():
    readers = [(page, test) for (page, _), test in RUN_ELSEWHERE.items()]
    readers += [(page, "test_sign_in.py") for page, _ in RUN_WITH_SIGN_ON]
    for page, test in readers:
        assert f"docs/{page}" in (ROOT / "tests" / test).read_text(), (page, test)
    assert RUN_ELSEWHERE.keys() <= {(block.page, block.language) for block in BLOCKS}


def test_each_file_that_a_page_saves_is_used_by_one_of_its_examples():
    for saved in [block for block in BLOCKS if block.file_name]:
        others = [block for block in blocks_to_run(saved.page) if block != saved]
        assert any(saved.file_name in block.text for block in others), str(saved)


@functools.cache
def help_of(*command):
    done = subprocess.run([BINARY, *command, "--help"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_commands_and_flags_in_prose_and_in_blocks_that_are_not_run_exist():
    texts = [line for key in NOT_RUN for line in block_with(*key).text.splitlines()]
    for path in PAGES:
        texts += re.findall(r"`(playlog [^`\n]+)`", path.read_text())

    calls = [re.search(r"(?:^|sudo -u \w+ )playlog (token \w+|[a-z]+)(.*)", text) for text in texts]
    assert len(list(filter(None, calls))) > 30
    for call in filter(None, calls):
        usage = help_of(*call[1].split())
        for flag in re.findall(r" (--[\w-]+)", call[2]):
            assert re.search(rf"{flag}(?![\w-])", usage), call[0]


def test_the_paths_in_blocks_that_are_not_run_exist():
    paths = [
        path for key in NOT_RUN for path in re.findall(r"\b(?:tests|packaging|benches)/\S+", block_with(*key).text)
    ]
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readme_links_to_every_page():
    linked = set(re.findall(r"\]\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {path.name for path in (ROOT / "docs").glob("*.md")}


@pytest.mark.parametrize(
    ("shown", "output", "is_match"),
    [
        ("took …, ok\n…\n", "took 2s, ok\nmore\nlines\n", True),
        ("a\n…\nb\n", "a\nb\n", True),
        ("a\nb\n", "a\nbetween\nb\n", False),
        ("a\n", "a\nmore\n", False),
        ("took …, ok\n", "took 2s\nthen, ok\n", False),
        ("a.c\n", "abc\n", False),
    ],
)
def test_shown_output_may_differ_only_where_it_has_an_ellipsis(shown, output, is_match):
    assert output_matches(shown, output) == is_match
