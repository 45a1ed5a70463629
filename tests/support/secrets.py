"""Helps to plant secrets in a real playbook, and to search everything that playlog keeps for them."""

import contextlib
import functools
import json
import sqlite3

import zstandard


def readable_content(path):
    """Returns every byte of an SQLite file and its WAL, and every compressed value unpacked."""
    with contextlib.closing(sqlite3.connect(path)) as connection:
        packed = connection.execute("SELECT data FROM blocks UNION ALL SELECT data FROM files").fetchall()
        raw = b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))
    return raw + b"".join(zstandard.decompress(data) for (data,) in packed)


def leaks(text, *secrets):
    """Returns the surroundings of each secret that is in the text."""
    positions = [text.find(secret) for secret in secrets]
    return [text[max(0, position - 80) : position + 80] for position in positions if position >= 0]


def encrypt(ansible, content_by_name):
    """Writes vaulted files into the playbooks' folder, and returns the options with which Ansible can read them."""
    options = ["--vault-password-file", ansible.machine.write("password", "opensesame")]
    paths = [ansible.machine.write(ansible.folder / name, content) for name, content in content_by_name.items()]
    # One process encrypts them all, since starting Ansible is slow.
    ansible.run("", "encrypt", *options, *paths, program="ansible-vault")
    return options


class Recorded:
    """A playbook that has run with no daemon, so that its journal can be read before it is sent."""

    NO_DAEMON = "http://127.0.0.1:1"

    def __init__(self, ansible, playbook, *arguments, **options):
        self.machine = ansible.machine
        self.machine.write(ansible.folder / "secrets.yml", playbook)
        self.output = ansible.run(self.NO_DAEMON, "secrets.yml", *arguments, **options)
        assert "playlog: part" not in self.output, self.output

        [self.journal_path] = self.machine.spool.iterdir()
        self.journal = self.journal_path.read_text()

    @functools.cached_property
    def daemon(self):
        """A daemon that has been sent the journal."""
        daemon = self.machine.serve("--db", "history.db")
        reply = daemon.request("POST", f"/runs/{self.journal_path.stem}/events", self.journal)
        assert reply.json == {"acked": self.journal.count("\n")}
        return daemon

    def run(self):
        return self.daemon.get("/runs/1")

    def results(self):
        return self.daemon.list("/runs/1/results")

    def messages(self):
        return [result["message"] for result in self.results()]

    def stored(self):
        """Returns the text of the API's answers, of each export and of the database."""
        places = [json.dumps(self.daemon.everything(self.run())).encode()]
        for export_format in ("events", "csv", "junit", "html"):
            reply = self.daemon.request("GET", f"/runs/1/export?format={export_format}")
            assert reply.status == 200
            places.append(reply.body)
        places.append(readable_content(self.machine.home / "history.db"))
        return b"\n".join(places).decode(errors="replace")
