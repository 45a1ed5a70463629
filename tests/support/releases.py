"""Freezes what this build stores and offers in tests/releases/VERSION. Run it as docs/contributing.md says."""

import gzip
import json
import re
import socket
import sys
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

from . import ROOT, SAMPLES, TARGET
from .api import Api
from .controller import Ansible
from .events import playbook_events
from .machine import Machine
from .postgres import Postgres
from .teams import team_admin

RELEASES = ROOT / "tests/releases"
LOG = SAMPLES / "2.19-nook-site.log"

# Each frozen database holds a run of which half was sent, and the tombstone of a deleted one.
HALF_SENT = uuid.UUID(int=1, version=4)
DELETED = uuid.UUID(int=2, version=4)
OF_TEAM = uuid.UUID(int=3, version=4)
# These lists cover the tables of the fleet and the audit trail. They are read with a team's token, which does not see the
# half-sent run, whose status changes with time.
TEAM_LISTS = ["/runs", "/hosts", "/failures", "/changes", "/pending", "/facts/ansible_system", "/rollout", "/audit"]

# Matches a line of help such as "  -n, --limit <N>", and captures "--limit".
LONG_FLAG = re.compile(r"^ +(?:-\w, )?(--[\w-]+)", re.M)
# Matches a line of help such as "  runs  List runs", and captures "runs".
SUBCOMMAND = re.compile(r"^  (\w+)", re.M)
# Matches an option's variable or key in the callback's documentation: "name: PLAYLOG_URL" or "key: url}".
CALLBACK_OPTION = re.compile(r"name: (PLAYLOG_\w+)|key: (\w+)}")
# Matches "\restrict KEY" and "\unrestrict KEY", which pg_dump writes and older versions of psql do not know.
RESTRICT_LINE = re.compile(r"^\\(un)?restrict .*", re.M)


def long_flags(machine, *command):
    """Maps the command and each of its subcommands, such as "token create", to its long flags."""
    help_text = machine.run(*command, "--help").stdout
    flags = {" ".join(command): sorted(LONG_FLAG.findall(help_text))}

    after_heading = help_text.partition("Commands:\n")[2]
    command_list = after_heading.partition("\n\n")[0]
    for name in SUBCOMMAND.findall(command_list):
        if name != "help":
            flags |= long_flags(machine, *command, name)
    return flags


def offered(machine):
    """Returns the commands, flags and callback options of this build."""
    callback = (ROOT / "callback_plugin/playlog.py").read_text()
    options = [variable or key for variable, key in CALLBACK_OPTION.findall(callback)]
    return {"commands": long_flags(machine), "callback_options": options}


def record_journal(machine):
    """Returns a new run's UUID and its journal, with this machine's name and paths replaced."""
    ansible = Ansible(machine, "2.19")
    # No daemon listens there, so the journal stays in the spool.
    ansible.run("http://127.0.0.1:1", "frozen.yml", "--diff", status=4, env={"USER": "deploy", "LOGNAME": "deploy"})
    [journal] = machine.spool.iterdir()

    text = journal.read_text()
    text = text.replace(str(machine.home), "/srv")
    text = text.replace(str(TARGET), "/opt")
    text = text.replace(f'"{socket.gethostname()}"', '"controller"')
    return journal.stem, text


def fill_database(machine, db, run_uuid, journal):
    """Stores a recorded run, an imported one, half a run, a tombstone, a token and a team's history.

    Returns the token, and what the API says of the two whole runs and to the team.
    """
    daemon = machine.serve("--db", db)

    def send_as(new_uuid, lines):
        for line in lines:
            reply = daemon.request("POST", f"/runs/{new_uuid}/events", line.replace(run_uuid, str(new_uuid)))
            assert reply.status == 200

    lines = journal.splitlines(keepends=True)
    send_as(run_uuid, lines)
    send_as(HALF_SENT, lines[: len(lines) // 2])
    send_as(DELETED, lines)
    daemon.request("DELETE", f"/runs/{DELETED}")
    [imported] = import_log(daemon)

    token = machine.run("token", "create", "sample", "--scope", "admin", "--db", db).stdout.strip()
    admin = Api(daemon.url, token)
    runs = {whole: admin.everything({"uuid": whole}) for whole in (run_uuid, imported["uuid"])}
    team = team_admin(machine, daemon, db, "web")
    team.request("POST", f"/runs/{OF_TEAM}/events", journal.replace(run_uuid, str(OF_TEAM)))
    return {"token": token, "runs": runs, "team": {"token": team.token, "lists": add_fleet_state(team)}}


def add_fleet_state(team):
    """Dismisses one of the team's failures, and predicts a change. Returns the items of each of the team's lists."""
    dismissed = team.list("/failures")[0]
    team.request("DELETE", f"/failures/{dismissed['id']}")
    predicted = {"status": "changed", "changed": True, "payload": {"dest": "/etc/motd"}, "diff": "-old\n+new\n"}
    team.add(playbook_events({"Greet": {"web-01": predicted}}, playbook="/srv/deploy/motd.yml", check_mode=True))

    lists = {path: team.list(path) for path in TEAM_LISTS}
    assert all(lists.values()), lists
    return lists


def import_log(daemon):
    reply = daemon.request("POST", "/imports", LOG.read_bytes(), origin="ci:/logs/site.log", started_at="2024-05-01")
    return reply.json["items"]


def freeze(machine, postgres, folder):
    run_uuid, journal = record_journal(machine)
    postgres_url = postgres.new_database()
    openapi = machine.serve().get("/openapi.json")
    expected = {
        "recorded": run_uuid,
        "sqlite": fill_database(machine, "live.db", run_uuid, journal),
        "postgres": fill_database(machine, postgres_url, run_uuid, journal),
        **offered(machine),
    }

    machine.run("backup", "history.db", "--db", "live.db")
    dump = postgres.call("pg_dump", "--no-owner", "--inserts", postgres_url)
    files = {
        "journal.jsonl": journal.encode(),
        "export.jsonl": machine.run("export", run_uuid, "--db", "live.db").stdout.encode(),
        "history.db": (machine.home / "history.db").read_bytes(),
        "postgres.sql": RESTRICT_LINE.sub("", dump).encode(),
        "openapi.json": json.dumps(openapi).encode(),
        "expected.json": json.dumps(expected).encode(),
    }

    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


def main():
    version = sys.argv[1]
    with tempfile.TemporaryDirectory() as home, Postgres() as postgres, closing(Machine(Path(home))) as machine:
        freeze(machine, postgres, RELEASES / version)


if __name__ == "__main__":
    main()
