"""Freezes what this build stores and offers in tests/releases/VERSION. Run it as docs/contributing.md says."""

import gzip
import json
import re
import socket
import sys
import tempfile
import uuid
from pathlib import Path

from . import ROOT, SAMPLES, TARGET
from .api import Api
from .machine import Ansible, Machine
from .postgres import Postgres

RELEASES = ROOT / "tests/releases"
LOG = SAMPLES / "2.19-nook-site.log"
HALF_SENT, DELETED = uuid.UUID(int=1, version=4), uuid.UUID(int=2, version=4)


def flags(machine, *command):
    """Each command's long flags, by its words."""
    text = machine.run(*command, "--help").stdout
    found = {" ".join(command): sorted(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", text, re.M))}
    for name in re.findall(r"^  (\w+)", text.partition("Commands:\n")[2].partition("\n\n")[0], re.M):
        found |= flags(machine, *command, name) if name != "help" else {}
    return found


def offered(machine):
    callback = (ROOT / "callback_plugin/playlog.py").read_text()
    options = re.findall(r"name: (PLAYLOG_\w+)|key: (\w+)}", callback)
    return {"commands": flags(machine), "callback_options": ["".join(names) for names in options]}


def recorded_journal(machine):
    ansible = Ansible(machine, "2.19")
    ansible.run("http://127.0.0.1:1", "frozen.yml", "--diff", status=4, env={"USER": "deploy", "LOGNAME": "deploy"})
    (journal,) = machine.spool.iterdir()
    text = journal.read_text().replace(str(machine.home), "/srv").replace(str(TARGET), "/opt")
    return journal.stem, text.replace(f'"{socket.gethostname()}"', '"controller"')


def fill(machine, db, run, journal):
    """A recorded run, an imported one, half a run, a tombstone and a token. Gives what the API says of them."""
    daemon, lines = machine.serve("--db", db), journal.splitlines(keepends=True)
    for each, part in ((run, lines), (HALF_SENT, lines[: len(lines) // 2]), (DELETED, lines)):
        for line in part:
            assert daemon.request("POST", f"/runs/{each}/events", line.replace(run, str(each))).status == 200
    daemon.request("DELETE", f"/runs/{DELETED}")
    (imported,) = import_log(daemon)
    token = machine.run("token", "create", "sample", "--scope", "admin", "--db", db).stdout.strip()
    daemon = Api(daemon.url, token)
    return {"token": token, "runs": {each: daemon.everything({"uuid": each}) for each in (run, imported["uuid"])}}


def import_log(daemon):
    reply = daemon.request("POST", "/imports", LOG.read_bytes(), origin="ci:/logs/site.log", started_at="2024-05-01")
    return reply.json["items"]


def freeze(machine, postgres, folder):
    run, journal = recorded_journal(machine)
    url, daemon = postgres.new_database(), machine.serve()
    stored = {"sqlite": fill(machine, "live.db", run, journal), "postgres": fill(machine, url, run, journal)}
    machine.run("backup", "history.db", "--db", "live.db")
    dump = postgres.call("pg_dump", "--no-owner", "--inserts", url)
    files = {
        "journal.jsonl": journal.encode(),
        "export.jsonl": machine.run("export", run, "--db", "live.db").stdout.encode(),
        "history.db": (machine.home / "history.db").read_bytes(),
        # These lines are for psql, and older versions of it do not know them.
        "postgres.sql": re.sub(r"^\\(un)?restrict .*", "", dump, flags=re.M).encode(),
        "openapi.json": json.dumps(daemon.get("/openapi.json")).encode(),
        "expected.json": json.dumps({"recorded": run, **stored, **offered(machine)}).encode(),
    }
    folder.mkdir(parents=True)
    for name, content in files.items():
        (folder / f"{name}.gz").write_bytes(gzip.compress(content, mtime=0))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        machine, postgres = Machine(Path(home)), Postgres()
        try:
            freeze(machine, postgres, RELEASES / sys.argv[1])
        finally:
            machine.close()
            postgres.remove()
