"""The commands read Ansible's settings as Ansible does, and find the runs where the callback sent them."""

import getpass
import json
import subprocess

import pytest

from support.controller import recorded_uuids

PATHS = [
    "plain",
    "~",
    "~/a",
    "~//a/",
    f"~{getpass.getuser()}/no-such-spool",
    "~no-such-user/a",
    "a/~/b",
    "$PLACE/a",
    "${PLACE}a",
    "$TILDE/a",
    "$UNSET/${UNSET}/${}/$/${open",
    "$EMPTY./a",
    "{{CWD}}/a",
    "{{ CWD }}/a",
    "missing/.././../a",
    '"quoted"',
    "",
]
VARIABLES = {"PLACE": "some/where", "TILDE": "~", "EMPTY": ""}
RESOLVE_IN_ANSIBLE = """
import json, sys
from ansible.config.manager import ensure_type
print(json.dumps([ensure_type(path, "path", origin=sys.argv[1]) for path in sys.argv[2:]]))
"""


def spool_of_flush(machine, env):
    return machine.run("flush", env=env).stderr.removeprefix("Sent 0 journals from ").removesuffix(".\n")


def test_a_path_is_the_one_that_ansible_makes_of_it(each_ansible, machine):
    config = machine.write("project/ansible.cfg", "")

    def resolved_by_ansible(origin, paths):
        command = [each_ansible.bin / "python", "-c", RESOLVE_IN_ANSIBLE, origin, *paths]
        return json.loads(subprocess.check_output(command, cwd=machine.home, env=machine.env | VARIABLES))

    for path, expected in zip(PATHS, resolved_by_ansible(config, PATHS), strict=True):
        config.write_text(f"[callback_playlog]\nspool_dir = {path}\n")
        assert spool_of_flush(machine, VARIABLES | {"ANSIBLE_CONFIG": config}) == expected

    paths = ["plain", "~/$PLACE", "{{CWD}}/a"]
    for path, expected in zip(paths, resolved_by_ansible("env: PLAYLOG_SPOOL_DIR", paths), strict=True):
        config.write_text(f"[callback_playlog]\nspool_dir = {path}\n")
        assert spool_of_flush(machine, VARIABLES | {"ANSIBLE_CONFIG": config, "PLAYLOG_SPOOL_DIR": path}) == expected


@pytest.mark.parametrize("named", ["~/x/ansible.cfg", "$HOME/x"])
def test_setup_writes_where_ansible_reads(ansible, machine, daemon, named):
    config = machine.write("x/ansible.cfg", "[defaults]\nbin_ansible_callbacks = true\n")
    (machine.home / ".ansible/plugins/callback/playlog.py").unlink()
    env = {"ANSIBLE_CONFIG": named, "ANSIBLE_HOME": "~/elsewhere"}
    machine.run("setup", "--write", env=env)
    assert "playlog" in config.read_text()
    assert ansible.record(daemon, "localhost", "-m", "debug", program="ansible", env=env)["status"] == "succeeded"


def test_an_empty_variable_leaves_both_sides_with_the_file(each_ansible, machine, daemon):
    config = each_ansible.folder / "ansible.cfg"
    options = f"[callback_playlog]\nurl = {daemon.url}\nfinal_wait = 60\nspool_dir = ~/own\n"
    config.write_text(f"{config.read_text()}bin_ansible_callbacks = true\n{options}")
    env = {f"PLAYLOG_{name}": "" for name in ("URL", "SPOOL_DIR", "FINAL_WAIT", "CA_FILE")} | {"ANSIBLE_CONFIG": config}

    [uuid] = recorded_uuids(each_ansible.run(None, "web-01", "-m", "debug", program="ansible", env=env))
    assert (machine.home / "own").is_dir()
    assert spool_of_flush(machine, env) == str(machine.home / "own")
    assert [run["uuid"] for run in machine.json("runs", env=env | {"XDG_DATA_HOME": machine.home / "none"})] == [uuid]


@pytest.fixture
def team_daemon(machine):
    """A daemon with one run, which this machine knows of only through its ansible.cfg."""
    log = "PLAY [a] ***\nTASK [b] ***\nfatal: [web1]: FAILED! => {}\n"
    log += "PLAY RECAP ***\nweb1 : ok=0 changed=0 unreachable=0 failed=1\n"
    machine.run("import", "--db", "team.db", "--name", "site", machine.write("site.log", log))
    token = machine.run("token", "create", "me", "--scope", "admin", "--db", "team.db").stdout.strip()
    daemon = machine.serve("--db", "team.db")
    machine.write("ansible.cfg", f"[callback_playlog]\nurl = {daemon.url}\ntoken = {token}\n")
    return daemon


def test_commands_that_read_ask_the_daemon_in_ansible_cfg_and_say_so(machine, team_daemon):
    for command in (["results"], ["hosts"], ["show", "last"], ["failing"], ["host", "web1"], ["export", 1]):
        done = machine.run(*command)
        assert "web1" in done.stdout
        assert done.stderr.startswith(f"Asking {team_daemon.url}, the url in ansible.cfg")
    assert not (machine.home / ".local/share/playlog").exists()


def test_that_daemon_is_not_asked_to_write_or_when_the_history_is_elsewhere(machine, team_daemon):
    assert "does not exist yet" in machine.run("delete", 1, status=1).stderr
    assert machine.json("runs", "--db", "other.db") == []
    assert machine.json("runs", env={"PLAYLOG_DB": "other.db"}) == []
    assert machine.json("runs", "--config", machine.write("own.toml", 'db = "other.db"')) == []

    machine.run("import", "-", stdin=b"PLAY [a] ***\nTASK [b] ***\nok: [local1]\n")
    assert [host["name"] for host in machine.json("hosts")] == ["local1"]


def test_the_token_in_ansible_cfg_goes_only_with_its_url(machine, team_daemon):
    for env in ({"PLAYLOG_URL": team_daemon.url}, {"PLAYLOG_TOKEN": ""}):
        assert "token" in machine.run("runs", env=env, status=1).stderr


def test_a_broken_ansible_cfg_is_mentioned_and_stops_no_reading(machine):
    machine.write("ansible.cfg", "forks = 9\n")
    assert "ansible.cfg: line 1 is not a [section]" in machine.run("runs").stderr
