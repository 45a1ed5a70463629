"""A PostgreSQL server and a PgBouncer of the tests' own, on loopback."""

import base64
import glob
import hashlib
import hmac
import itertools
import os
import shutil
import subprocess
import tempfile
import urllib.parse
from pathlib import Path

from . import free_port, missing

ROLE = "ops"
# It has characters that a URL must escape.
PASSWORD = "pass/word@1"


def find_programs():
    """Returns the folder of PostgreSQL's programs, which Debian keeps off the PATH."""
    initdb = os.environ.get("PLAYLOG_TEST_INITDB")
    if not initdb:
        debian_versions = glob.glob("/usr/lib/postgresql/*/bin/initdb")
        initdb = max(debian_versions) if debian_versions else shutil.which("initdb")
    if not initdb:
        missing("PostgreSQL's initdb is not installed")
    return Path(initdb).resolve().parent


class Postgres:
    def __init__(self, *settings):
        self.bin = find_programs()
        self.port = free_port()
        self.database_numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.getuid() == 0 else None
        self.folder = Path(tempfile.mkdtemp(prefix="playlog-postgres-"))
        self.own(self.folder)

        (self.folder / "password").write_text(PASSWORD)
        login = [f"--username={ROLE}", "--auth=scram-sha-256", "--pwfile=password"]
        # Most servers sort text as a language does, whereas playlog's cursors compare bytes.
        language = ["--locale-provider=icu", "--icu-locale=en"]
        self.call("initdb", "--pgdata=data", "--encoding=UTF8", "--no-sync", *login, *language)

        self.configure(f"port = {self.port}")
        self.configure("listen_addresses = '127.0.0.1'")
        self.configure("unix_socket_directories = ''")
        for setting in settings:
            self.configure(setting)
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.remove()

    def own(self, path):
        """Gives a file to the user that the server runs as."""
        if self.user:
            shutil.chown(path, self.user)

    def configure(self, settings):
        """Adds settings, which apply from the next start."""
        with (self.folder / "data/postgresql.conf").open("a") as file:
            file.write(settings + "\n")

    def call(self, program, *arguments, check=True):
        """Runs one of PostgreSQL's programs, and returns its output."""
        done = subprocess.run(
            [self.bin / program, *arguments],
            cwd=self.folder,
            user=self.user,
            env={"PGPASSWORD": PASSWORD, "LC_ALL": "C"},
            capture_output=True,
            text=True,
        )
        if check:
            assert done.returncode == 0, done.stderr
        return done.stdout

    def start(self):
        self.call("pg_ctl", "--pgdata=data", "--log=log", "--wait", "start")

    def restart(self):
        self.call("pg_ctl", "--pgdata=data", "--log=log", "--mode=fast", "--wait", "restart")

    def install(self, name, content):
        """Writes a file into the data folder, for the server alone."""
        path = self.folder / "data" / name
        path.write_text(content)
        path.chmod(0o600)
        self.own(path)

    def stop(self):
        """Stops the server abruptly, as a crash would. It may be stopped already."""
        self.call("pg_ctl", "--pgdata=data", "--mode=immediate", "--wait", "stop", check=False)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def sql(self, database, *statements):
        """Runs the statements in one session, and returns their rows as text. `database` is a name or a URL."""
        name = database.rpartition("/")[2]
        connection = ["--host=127.0.0.1", f"--port={self.port}", f"--username={ROLE}", f"--dbname={name}"]
        bare_rows = ["--no-psqlrc", "--no-align", "--tuples-only", "--quiet"]
        commands = [f"--command={statement}" for statement in statements]

        output = self.call("psql", *connection, *bare_rows, *commands)
        return [tuple(line.split("|")) for line in output.splitlines()]

    def new_database(self):
        """Creates an empty database, and returns its URL."""
        name = f"history{next(self.database_numbers)}"
        self.sql("postgres", f"CREATE DATABASE {name}")
        password = urllib.parse.quote(PASSWORD, safe="")
        return f"postgres://{ROLE}:{password}@127.0.0.1:{self.port}/{name}"

    def drop_database(self, url):
        """Drops the database, although a daemon may still be connected to it."""
        self.sql("postgres", f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class QuickPostgres(Postgres):
    """A server that is cheap to use, and so is not fit for a benchmark or for a test of a crash."""

    def __init__(self):
        super().__init__("fsync = off", "full_page_writes = off")
        self.sql("postgres", f"ALTER ROLE {ROLE} PASSWORD '{scram_secret_of_one_round(PASSWORD)}'")


def scram_secret_of_one_round(password):
    """The usual 4096 rounds take the debug binary more than a tenth of a second for each connection."""
    salt = os.urandom(16)
    salted_password = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, iterations=1)
    stored_key = hashlib.sha256(hmac.digest(salted_password, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted_password, b"Server Key", "sha256")

    def encoded(value):
        return base64.b64encode(value).decode()

    return f"SCRAM-SHA-256$1:{encoded(salt)}${encoded(stored_key)}:{encoded(server_key)}"


class PgBouncer:
    """A pooler in front of `postgres`. It has few sessions, and changes between them as often as it can."""

    def __init__(self, machine, postgres, mode):
        program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
        if not program:
            missing("PgBouncer is not installed")
        self.postgres = postgres
        self.port = free_port()

        users = postgres.folder / f"pgbouncer-{self.port}.users"
        users.write_text(f'"{ROLE}" "{PASSWORD}"\n')
        settings = users.with_suffix(".ini")
        settings.write_text(f"""
[databases]
* = host=127.0.0.1 port={postgres.port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {self.port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {users}
pool_mode = {mode}
default_pool_size = 4
server_round_robin = 1
""")
        _, log = machine.start_server(
            [program, settings], lambda output: "process up" in output, user=postgres.user, cwd=postgres.folder
        )
        assert f"listening on 127.0.0.1:{self.port}" in log.read_text()

    def url_of(self, direct_url):
        return direct_url.replace(f":{self.postgres.port}/", f":{self.port}/")
