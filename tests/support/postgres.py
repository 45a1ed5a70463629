"""A PostgreSQL server of the tests' own, on loopback."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from . import free_port, missing

PASSWORD = "pass/word@1"


class Postgres:
    def __init__(self):
        debian = sorted(glob.glob("/usr/lib/postgresql/*/bin/initdb"))
        initdb = os.environ.get("PLAYLOG_TEST_INITDB") or (debian[-1] if debian else shutil.which("initdb"))
        if not initdb:
            missing("PostgreSQL's initdb is not installed")
        self.bin, self.port, self.names = Path(initdb).resolve().parent, free_port(), itertools.count()
        self.folder = Path(tempfile.mkdtemp(prefix="playlog-postgres-"))
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.getuid() == 0 else None
        self.own(self.folder)
        (self.folder / "password").write_text(PASSWORD)
        self.call("initdb", "-D", "data", "-U", "ops", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password", "-N")
        self.configure(f"port = {self.port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''")
        self.start()

    def own(self, path):
        if self.user:
            shutil.chown(path, self.user)

    def configure(self, settings):
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.write(settings + "\n")

    def call(self, program, *arguments, check=True):
        options = {"cwd": self.folder, "user": self.user, "env": {"PGPASSWORD": PASSWORD, "LC_ALL": "C"}}
        done = subprocess.run([self.bin / program, *arguments], capture_output=True, text=True, **options)
        assert done.returncode == 0 or not check, done.stderr
        return done.stdout

    def start(self):
        self.call("pg_ctl", "-D", "data", "-l", "log", "-w", "start")

    def stop(self):
        """As a crash does."""
        self.call("pg_ctl", "-D", "data", "-m", "immediate", "-w", "stop", check=False)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def sql(self, database, *statements):
        name = database.rpartition("/")[2]
        output = self.call(
            "psql",
            "-h",
            "127.0.0.1",
            "-p",
            str(self.port),
            "-U",
            "ops",
            "-XAtq",
            *(f"--command={statement}" for statement in statements),
            name,
        )
        return [tuple(line.split("|")) for line in output.splitlines()]

    def new_database(self):
        name = f"history{next(self.names)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        return f"postgres://ops:pass%2Fword%401@127.0.0.1:{self.port}/{name}"
