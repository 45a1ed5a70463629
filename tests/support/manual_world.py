"""The history, projects, logs and servers that the manual's examples take for granted."""

import contextlib
import gzip
import json
import shutil
import sqlite3
import urllib.parse
from datetime import UTC, datetime, timedelta

from . import ROOT, SAMPLES, ara, awx
from .api import Reply
from .balancer import Server
from .certificates import Authority
from .environments import environment
from .events import playbook_events
from .machine import Machine
from .releases import RELEASES

DEFAULT_DATABASE = ".local/share/playlog/playlog.db"
NIGHT_COUNT = 12
MIRROR_NIGHT = 5
FIRST_FAILED_NIGHT = 10
HOSTS_THAT_LOST_THE_LOCK = {3: ["web-02"], 7: ["web-01", "web-02"]}
PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - debug: {msg: Deployed}
"""


def failed(message, **payload):
    return {"status": "failed", "payload": {"msg": message, **payload}}


def night_events(night):
    at = datetime.now(UTC) - timedelta(days=NIGHT_COUNT - night, hours=1)
    lock = {"web-01": "ok", "web-02": "ok"}
    for host in HOSTS_THAT_LOST_THE_LOCK.get(night, []):
        lock[host] = failed(f"{host} lost the lock at {at:%F %T}")

    nginx = {"web-01": "ok", "web-02": "ok"}
    health = {"web-01": "ok", "web-02": "ok"}
    if night >= FIRST_FAILED_NIGHT:
        nginx["web-02"] = failed("cannot bind port 8080")
        del health["web-02"]
    if night == NIGHT_COUNT:
        until = {"attempts": 5, "playlog_until": "health.status == 200"}
        health["web-01"] = failed("Status code was 503 and not [200]", **until)
    if night == MIRROR_NIGHT:
        health["web-01"] = failed("mirror timed out")

    tasks = {
        "Write the motd": {"web-01": {"status": "changed", "payload": {"dest": "/etc/motd"}}},
        "Dump the database": {"db-01": {"status": "ok", "payload": {"msg": "mysqldump -u app -pS3cret99 shop"}}},
        "Start nginx": nginx,
        "Wait for health": health,
        "Keep the lock": lock if night < FIRST_FAILED_NIGHT else {},
    }
    return playbook_events(tasks, at.isoformat(), name="nightly")


def make_history(folder):
    """Writes history.db, with a dozen nightly runs and an older one of another playbook."""
    with contextlib.closing(Machine(folder)) as machine:
        daemon = machine.serve()
        for night in range(1, NIGHT_COUNT + 1):
            daemon.add(night_events(night))
        tasks = {"Ping": {"web-07": failed("no route to host, the-leaked-value")}}
        daemon.add(playbook_events(tasks, playbook="/srv/ops/web/site.yml"))
        machine.run("backup", "history.db")


def copy_history(shared_folders, machine):
    history = shared_folders.get("manual", make_history) / "history.db"
    machine.write(DEFAULT_DATABASE, history.read_bytes())


def add_project(terminal):
    """Fills the terminal's folder with a playbook and logs."""
    (terminal.folder / "site.yml").write_text(PLAYBOOK)
    shutil.copy(SAMPLES / "2.19-default-nested.log", terminal.folder / "ansible.log")
    shutil.copy(SAMPLES / "2.9-logpath-quick-rolling.log", terminal.folder / "deploy.log")
    (terminal.folder / "ci-logs").mkdir()
    shutil.copy(SAMPLES / "2.21-pipe-abort.log", terminal.folder / "ci-logs")
    terminal.replacements["/var/log/"] = f"{terminal.folder}/"


def add_collection(terminal):
    """Puts the collection in dist/. packaging/build would also compile the binary, so tests/test_packages.py has that."""
    source = shutil.copytree(ROOT / "packaging/collection", terminal.machine.home / "collection")
    shutil.copytree(ROOT / "callback_plugin", source / "plugins/callback", ignore=shutil.ignore_patterns("__pycache__"))
    with (source / "galaxy.yml").open("a") as galaxy:
        galaxy.write("version: 1.0.0\n")
    terminal.run(f"ansible-galaxy collection build --output-path dist {source}")


def link_collection(terminal):
    """Lets Ansible find the collection's role and callback, without the cost of installing it."""
    folder = terminal.machine.home / ".ansible/collections/ansible_collections/playlog/playlog"
    shutil.copytree(ROOT / "packaging/collection", folder)
    shutil.copytree(ROOT / "callback_plugin", folder / "plugins/callback")


def add_repository_to_pull(terminal):
    playbook = terminal.machine.write("site.git/local.yml", PLAYBOOK)
    git = f"git -C {playbook.parent} -c user.name=Test -c user.email=test@example.invalid"
    terminal.run(f"{git} init\n{git} add .\n{git} commit -m Start")
    terminal.replacements["https://git.example.org/ops/site.git"] = playbook.parent


def awx_server():
    """Serves the events of job 42, a few on each page."""
    pages = awx.pages(awx.runner_events((SAMPLES / "structured/runner.jsonl").read_text()))

    def answer(method, path, body, headers):
        address = urllib.parse.urlsplit(path)
        if address.path != "/api/v2/jobs/42/job_events/":
            return Reply(404, {}, b"")
        number = int(dict(urllib.parse.parse_qsl(address.query)).get("page", 1))
        return Reply(200, {}, json.dumps(pages[number - 1]).encode())

    return Server(answer)


def add_ara(terminal):
    """Sets the machine up as a user of ARA has it: a server with one playbook, and ARA's plugins in the environment."""
    server = ara.start_server(terminal.machine)
    api = ara.AraApi(server)
    api.finish(api.begin())
    terminal.replacements["http://127.0.0.1:8000"] = server

    plugins = next(environment("peers").glob("lib/*/site-packages/ara/plugins"))
    terminal.env["ANSIBLE_CALLBACK_PLUGINS"] = str(plugins / "callback")
    terminal.env["ANSIBLE_ACTION_PLUGINS"] = str(plugins / "action")


def add_certificate(folder):
    certificate, key = Authority(folder / "authority").issue("DNS:localhost")
    shutil.copy(certificate, folder / "server.crt")
    shutil.copy(key, folder / "server.key")


def restore_first_release(terminal):
    """Makes the default database one of release 0.1.0, in which `localhost` has failed."""
    frozen = gzip.decompress((RELEASES / "0.1.0/history.db.gz").read_bytes())
    with contextlib.closing(sqlite3.connect(terminal.machine.write(DEFAULT_DATABASE, frozen))) as database:
        database.execute("UPDATE run_hosts SET name = 'localhost' WHERE name = 'db-down'")
        database.commit()

    expected = json.loads(gzip.decompress((RELEASES / "0.1.0/expected.json.gz").read_bytes()))
    terminal.env["PLAYLOG_TOKEN"] = expected["sqlite"]["token"]
