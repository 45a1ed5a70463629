"""ARA's real server, callback and command, and a small client of its API."""

import base64
import contextlib
import json
import re
import shutil
import subprocess
import urllib.parse
import uuid

from . import ROOT
from .api import Api
from .controller import Ansible
from .environments import environment
from .machine import Machine

# Matches the line that ara_server.py prints. The space shows that the address is whole.
READY_LINE = re.compile(r"ready at (\S+) ")

# Each is a command of Ansible's with its exit status.
COMPARED_PLAYBOOKS = [
    (["site.yml"], 4),
    (["rolling.yml", "--skip-tags", "slow"], 2),
    (["free.yml", "--limit", "web"], 2),
    (["annotated.yml"], 0),
]


def callback_env(server, token=None, threads=0):
    """The environment in which Ansible uses ARA's plugins alone. `server` is what ARA_API_SERVER is set to."""
    plugins = next(environment("peers").glob("lib/*/site-packages/ara/plugins"))
    env = {f"ANSIBLE_{kind.upper()}_PLUGINS": str(plugins / kind) for kind in ("callback", "action", "lookup")}
    env |= {"ANSIBLE_CALLBACKS_ENABLED": "ara_default", "ARA_CALLBACK_THREADS": str(threads)}
    return env | client_env(server, token)


def client_env(server, token=None):
    login = {"ARA_API_USERNAME": "anyone", "ARA_API_PASSWORD": token} if token else {}
    return {"ARA_API_CLIENT": "http", "ARA_API_SERVER": server} | login


def record(ansible, server, *arguments, token=None, threads=0, env=None, **options):
    output = ansible.run(None, *arguments, env=callback_env(server, token, threads) | (env or {}), **options)
    assert_nothing_was_refused(output)
    return output


def assert_nothing_was_refused(output):
    assert not re.search(r"Failed to (post|patch|get)|Failure using method|Callback dispatch|Unable to open", output), (
        output
    )


def start_server(machine, *login):
    """Starts ARA's own server on the home folder's database, and returns its address."""
    command = [environment("peers") / "bin/python", "-P", ROOT / "tests/support/ara_server.py", *login]
    _, log = machine.start_server(command, READY_LINE.search)
    return READY_LINE.search(log.read_text())[1]


def commands(machine, server, lines, token=None):
    """Runs `ara LINE` for each line, and returns the `status`, `output` and `messages` of each."""
    program = [environment("peers") / "bin/python", "-P", ROOT / "tests/support/ara_commands.py"]
    env = machine.env | client_env(server, token)
    done = subprocess.run(program, input="\n".join(lines), env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def answers(machine, server, lines):
    """The JSON that each command prints. Each must succeed."""
    done = commands(machine, server, [f"{line} -f json" for line in lines])
    for line, one in zip(lines, done, strict=True):
        assert one["status"] == 0, (line, one)
    return {line: json.loads(one["output"]) for line, one in zip(lines, done, strict=True)}


def recorded_by_both(shared_folders, machine):
    """Copies two databases into the home folder, ARA's and history.db, which have the same playbooks from ARA's callback."""
    folder = shared_folders.get("ara", record_into_both)
    (machine.home / ".ara/server").mkdir(parents=True)
    shutil.copy(folder / ".ara/server/ansible.sqlite", machine.home / ".ara/server")
    shutil.copy(folder / "backup.db", machine.home / "recorded.db")


def record_into_both(folder):
    with contextlib.closing(Machine(folder)) as machine:
        ansible = Ansible(machine, "peers")
        # playlog counts a looped include as the recap does, and ARA as one result. Another test has that difference.
        site = ansible.folder / "site.yml"
        looped = "loop: [shop, blog]\n      loop_control: {loop_var: vhost}"
        site.write_text(site.read_text().replace(looped, "vars: {vhost: shop}"))
        # These would depend on which host comes first.
        free = ansible.folder / "free.yml"
        free.write_text(
            free.read_text().replace("Greet {{ inventory_hostname }}", "Greet").replace("include_", "import_")
        )
        for server in (start_server(machine), machine.serve().url + "/ara"):
            # The web role would find its files there the second time.
            shutil.rmtree(ansible.folder / "scratch", ignore_errors=True)
            for arguments, status in COMPARED_PLAYBOOKS:
                record(ansible, server, *arguments, status=status)
        machine.run("backup", "backup.db")


class AraApi:
    """Speaks ARA's protocol to a server, or to a daemon's `/ara`."""

    def __init__(self, server, token=None):
        self.api = Api(server)
        self.root = "/ara/api/v1/" if server.endswith("/ara") else "/api/v1/"
        if token:
            self.api.headers = {"Authorization": "Basic " + base64.b64encode(f"ci:{token}".encode()).decode()}

    def request(self, method, path, body=None, /, **query):
        path += "?" + urllib.parse.urlencode(query, doseq=True) if query else ""
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        return self.api.request(method, path, text, {"Content-Type": "application/json"}, root=self.root)

    def expect(self, status, method, path, body=None, /, **query):
        reply = self.request(method, path, body, **query)
        assert reply.status == status, (method, path, reply.body)
        return reply.json if reply.body else None

    def get(self, path, /, **query):
        return self.expect(200, "GET", path, **query)

    def list(self, collection, **query):
        return self.get(collection, limit=10_000, **query)["results"]

    def post(self, collection, /, **body):
        return self.expect(201, "POST", collection, body)

    def patch(self, collection, id, /, **body):
        return self.expect(200, "PATCH", f"{collection}/{id}", body)

    def begin(self, path="/srv/site.yml", ansible_version="2.19.0"):
        """Sends what the callback sends before the first result. Returns the ids that a result names."""
        playbook = self.post("playbooks", ansible_version=ansible_version, path=path, status="running")["id"]
        file = self.post("files", playbook=playbook, path=path, content="- hosts: all\n")["id"]
        play = self.post("plays", playbook=playbook, name="Deploy", uuid=str(uuid.uuid4()))["id"]
        place = {"playbook": playbook, "play": play}
        task = self.post("tasks", **place, file=file, name="Ping", action="ping", lineno=1, handler=False)["id"]
        host = self.post("hosts", playbook=playbook, name="web1")["id"]
        return place | {"task": task, "host": host}

    def finish(self, ids, status="ok", **content):
        """Sends one result, and the run's end."""
        self.post("results", **ids, status=status, content=content)
        self.patch("hosts", ids["host"], **{status: 1})
        return self.patch("playbooks", ids["playbook"], status="completed" if status == "ok" else "failed")
