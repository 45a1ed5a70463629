"""Reaching PostgreSQL as psql does: settings, password files, certificates and poolers."""

import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BINARY, SAMPLES, eventually
from support.certificates import Authority
from support.events import playbook_events
from support.postgres import PASSWORD, ROLE, PgBouncer

AUTHORITY = "basicConstraints = critical, CA:TRUE"
MAX_CONCURRENT_QUERIES = 8


class Clients:
    """Tries the same URL and variables with playlog and with psql."""

    def __init__(self, machine, postgres):
        self.machine = machine
        self.psql = postgres.bin / "psql"

    def run(self, command, env):
        return subprocess.run(command, env=self.machine.env | env, capture_output=True, text=True)

    def playlog(self, url, **env):
        return self.run([BINARY, "runs", "--db", url], env)

    def psql_connects(self, url, **env):
        return self.run([self.psql, "--no-psqlrc", "--no-password", "--command=SELECT 1", url], env).returncode == 0

    def both_connect(self, url, **env):
        done = self.playlog(url, **env)
        assert done.returncode == 0, done.stderr
        assert self.psql_connects(url, **env)

    def both_refuse(self, reason, url, **env):
        self.playlog_refuses(reason, url, **env)
        assert not self.psql_connects(url, **env)

    def playlog_refuses(self, reason, url, **env):
        done = self.playlog(url, **env)
        assert done.returncode != 0
        assert reason in done.stderr


class ManualCertificates:
    """Makes certificates with the commands of PostgreSQL's manual, which put the host only in the common name."""

    def __init__(self, folder):
        self.folder = folder

    def openssl(self, *arguments):
        subprocess.run(["openssl", *arguments], cwd=self.folder, check=True, capture_output=True)

    def make(self, name, common_name, signer=None, extensions=None, days=2, key_type="ec"):
        """Without extensions, OpenSSL before 3.2 makes version 1. Without a signer, it is self-signed."""
        key_options = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"] if key_type == "ec" else []
        files = ["-out", f"{name}.csr", "-keyout", f"{name}.key"]
        self.openssl("req", "-new", "-nodes", *key_options, *files, "-subj", f"/CN={common_name}")

        options = ["-signkey", f"{name}.key"]
        if signer:
            options = ["-CA", f"{signer}.crt", "-CAkey", f"{signer}.key", "-CAcreateserial"]
        if extensions:
            (self.folder / "extensions").write_text(extensions)
            options += ["-extfile", "extensions"]
        self.openssl("x509", "-req", "-in", f"{name}.csr", "-text", "-days", str(days), *options, "-out", f"{name}.crt")
        return self.folder / f"{name}.crt"


@pytest.fixture
def certificates(machine):
    return ManualCertificates(machine.home)


def serve_tls(postgres, *chain, rules="hostssl all all 127.0.0.1/32 scram-sha-256"):
    postgres.install("server.crt", "".join(certificate.read_text() for certificate in chain))
    postgres.install("server.key", chain[0].with_suffix(".key").read_text())
    postgres.install("pg_hba.conf", rules + "\n")
    postgres.configure("ssl = on")
    postgres.restart()


def url_as(db, host, mode, root):
    """The URL that calls the server by this name, without looking the name up."""
    return f"{db}?host={host}&hostaddr=127.0.0.1&sslmode={mode}&sslrootcert={root}"


def test_variables_and_a_service_fill_in_what_the_url_leaves_out(machine, postgres):
    clients = Clients(machine, postgres)
    db = postgres.new_database()
    name = db.rpartition("/")[2]
    env = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": ROLE, "PGPASSWORD": PASSWORD}

    clients.both_connect("postgres://", PGDATABASE=name, **env)
    assert postgres.sql(db, "SELECT count(*) FROM playlog_runs") == [("0",)]
    clients.both_connect(f"postgres://127.0.0.1/{name}", **env)
    clients.both_connect(f"postgres:///absent?dbname={name}", **env)
    clients.both_connect(db, PGHOST=str(machine.home), PGPORT="x", PGUSER="x", PGPASSWORD="x", PGDATABASE="x")
    clients.both_refuse("PGPORT must be a number", "postgres://", **env | {"PGPORT": "x"})
    clients.both_refuse("no_such_setting", db, PGOPTIONS="-c no_such_setting=1")

    machine.write(".pg_service.conf", f"[other]\ndbname=absent\n\n[history]\n# Ours\ndbname={name}\n[last]\nuser=x\n")
    clients.both_connect("postgres://?service=history", PGDATABASE="absent", **env)
    clients.both_connect("postgres://", PGSERVICE="history", **env)
    clients.both_refuse("PGSERVICE names is in no service file", db, PGSERVICE="absent")


def test_the_password_file_is_read_as_psql_reads_it(machine, postgres):
    clients = Clients(machine, postgres)
    name = postgres.new_database().rpartition("/")[2]
    postgres.sql(name, rf"CREATE ROLE {name} LOGIN SUPERUSER PASSWORD 'a:b\c'")
    url = f"postgres://{name}@127.0.0.1:{postgres.port}"
    clients.both_refuse(".pgpass (it does not exist)", url)

    others = "#*:*:*:*:wrong\n\\*:*:*:*:wrong\n*:1:*:*:wrong\n*:*:other:*:wrong\n*:*:*:other:wrong\n"
    file = machine.write(".pgpass", others)
    file.chmod(0o600)
    clients.both_refuse("it has no line for this", url)
    file.write_text(others + f"127.0.0.1:{postgres.port}:{name}:*:" + r"a\:b\\c" + "\r\n*:*:*:*:wrong\n")
    clients.both_connect(url)
    clients.both_refuse("password authentication failed", url, PGPASSWORD="wrong")

    moved = file.rename(machine.home / "passwords")
    clients.both_connect(url, PGPASSFILE=str(moved))
    clients.both_connect(f"{url}?passfile={moved}")
    moved.chmod(0o640)
    clients.both_refuse("chmod 600", url, PGPASSFILE=str(moved))


def test_a_parameter_is_honoured_or_refused_by_name(machine, postgres):
    clients = Clients(machine, postgres)
    db = postgres.new_database()
    clients.both_connect(f"{db}?gssencmode=disable&client_encoding=utf8&keepalives_count=3&sslcompression=0")
    clients.both_connect(f"{db}?gssencmode=prefer&client_encoding=auto", PGCLIENTENCODING="LATIN1")
    for parameter in [
        "gssencmode=require",
        "client_encoding=LATIN1",
        "target_session_attrs=best",
        "connect_timeout=soon",
        "require_auth=gss",
        "sslpassword=x",
        "tls=on",
    ]:
        clients.playlog_refuses(parameter.partition("=")[0], f"{db}?{parameter}")
    clients.playlog_refuses("PGGSSENCMODE must be", db, PGGSSENCMODE="require")
    clients.both_refuse("TLS", db, PGREQUIRESSL="1")


def test_target_session_attrs_chooses_between_a_primary_and_a_standby(machine, postgres, own_postgres):
    primary, standby = postgres, own_postgres
    name = f"chosen{uuid.uuid4().hex}"
    for server, label in ((primary, "primary"), (standby, "standby")):
        server.sql("postgres", f"CREATE DATABASE {name}")
        url = f"postgres://{ROLE}@127.0.0.1:{server.port}/{name}"
        log = SAMPLES / "2.9-default-free.log"
        machine.run("import", log, "--name", label, "--db", url, env={"PGPASSWORD": PASSWORD})
    standby.install("standby.signal", "")
    standby.restart()

    def url_for(kind, *servers):
        hosts = ",".join(f"127.0.0.1:{server.port}" for server in servers)
        return f"postgres://{ROLE}@{hosts}/{name}?target_session_attrs={kind}"

    clients = Clients(machine, postgres)
    for kind, servers, expected in [
        ("any", [standby, primary], "standby"),
        ("primary", [standby, primary], "primary"),
        ("read-write", [standby, primary], "primary"),
        ("standby", [primary, standby], "standby"),
        ("read-only", [primary, standby], "standby"),
        ("prefer-standby", [primary, standby], "standby"),
        ("prefer-standby", [primary], "primary"),
    ]:
        [run] = machine.json("runs", "--db", url_for(kind, *servers), env={"PGPASSWORD": PASSWORD})
        assert run["name"] == expected, kind
    clients.both_refuse("target_session_attrs", url_for("primary", standby), PGPASSWORD=PASSWORD)
    clients.both_refuse("target_session_attrs", url_for("standby", primary), PGPASSWORD=PASSWORD)


def test_sslmode_means_what_it_does_in_libpq(machine, own_postgres):
    clients = Clients(machine, own_postgres)
    db = own_postgres.new_database()
    authority = Authority(machine.home / "ca")
    stranger = Authority(machine.home / "other")
    clients.both_connect(f"{db}?sslmode=prefer")
    clients.both_refuse("does not support TLS", f"{db}?sslmode=require")

    certificate, _ = authority.issue("DNS:localhost")
    rules = f"hostnossl postgres {ROLE} 127.0.0.1/32 scram-sha-256\nhostssl history0 all 127.0.0.1/32 scram-sha-256"
    serve_tls(own_postgres, certificate, rules=rules)
    clients.both_refuse("no encryption", f"{db}?sslmode=disable")
    clients.both_connect(db)
    clients.both_connect(f"{db}?sslmode=require")
    clients.both_connect(f"{db}?dbname=postgres")
    clients.both_refuse("SSL encryption", f"{db}?dbname=postgres&sslmode=require")

    clients.both_refuse("sslrootcert=FILE", url_as(db, "localhost", "require", stranger.certificate))
    clients.both_connect(url_as(db, "127.0.0.1", "verify-ca", authority.certificate))
    clients.both_connect(url_as(db, "localhost", "verify-full", authority.certificate))
    clients.both_refuse("name in its certificate", url_as(db, "127.0.0.1", "verify-full", authority.certificate))
    # The common name does not count beside an alternative name.
    clients.both_refuse("name in its certificate", url_as(db, certificate.stem, "verify-full", authority.certificate))
    clients.both_refuse("UnknownIssuer", url_as(db, "localhost", "verify-full", ""))

    verified = url_as(db, "localhost", "verify-full", authority.certificate)
    clients.playlog_refuses("PGSSLCRL", verified, PGSSLCRL="revoked.crl")
    machine.write(".postgresql/root.crl", "")
    clients.playlog_refuses("revocation list", verified)
    clients.both_connect(f"{verified}&sslcrl=")


def test_the_certificates_of_the_manual_are_verified(machine, own_postgres, certificates):
    clients = Clients(machine, own_postgres)
    db = own_postgres.new_database()
    root = certificates.make("root", "root.test", extensions=AUTHORITY, key_type="rsa")
    namesake = certificates.make("namesake", "root.test", extensions=AUTHORITY, key_type="rsa")

    serve_tls(own_postgres, certificates.make("server", "db.test", "root", key_type="rsa"))
    clients.both_connect(db)
    clients.both_connect(f"{db}?sslmode=require&channel_binding=require")
    clients.both_connect(url_as(db, "other.test", "verify-ca", root))
    clients.both_connect(url_as(db, "DB.test", "verify-full", root))
    clients.both_connect(url_as(db, "db.test", "verify-full", root) + "&ssl_max_protocol_version=TLSv1.2")
    clients.both_refuse("name in its certificate", url_as(db, "other.test", "verify-full", root))
    clients.both_refuse("UnknownIssuer", url_as(db, "db.test", "verify-ca", namesake))

    middle = certificates.make("middle", "middle.test", "root", AUTHORITY)
    serve_tls(own_postgres, certificates.make("server", "*.db.test", "middle"), middle)
    clients.both_connect(url_as(db, "a.db.test", "verify-full", root))
    clients.both_refuse("name in its certificate", url_as(db, "a.b.db.test", "verify-full", root))
    clients.both_refuse("UnknownIssuer", url_as(db, "a.db.test", "verify-ca", namesake))

    own_root = certificates.make("server", "127.0.0.1", extensions=AUTHORITY)
    serve_tls(own_postgres, own_root)
    clients.both_connect(url_as(db, "127.0.0.1", "verify-full", own_root))
    clients.both_refuse("name in its certificate", url_as(db, "db.test", "verify-full", own_root))


def test_a_faulty_chain_is_refused_as_psql_refuses_it(machine, own_postgres, certificates):
    clients = Clients(machine, own_postgres)
    db = own_postgres.new_database()
    root = certificates.make("root", "root.test", extensions=AUTHORITY)
    url = url_as(db, "db.test", "verify-full", root)
    constrained = f"{AUTHORITY}\nnameConstraints = permitted;DNS:other.test"

    for middle_options, server_options in [
        ({"extensions": AUTHORITY}, {"days": -1}),
        ({"extensions": AUTHORITY, "days": -1}, {}),
        ({}, {}),
        ({"extensions": "basicConstraints = CA:FALSE"}, {}),
        ({"extensions": f"{AUTHORITY}\nkeyUsage = digitalSignature"}, {}),
        ({"extensions": f"{AUTHORITY}\nextendedKeyUsage = clientAuth"}, {}),
        ({"extensions": f"{AUTHORITY}\n1.2.3.4 = critical, ASN1:NULL"}, {}),
        ({"extensions": constrained}, {}),
        ({"extensions": constrained}, {"extensions": "basicConstraints = CA:FALSE"}),
    ]:
        middle = certificates.make("middle", "middle.test", "root", **middle_options)
        serve_tls(own_postgres, certificates.make("server", "db.test", "middle", **server_options), middle)
        clients.both_refuse("certificate", url)

    top = certificates.make("top", "top.test", "root", f"{AUTHORITY}, pathlen:0")
    middle = certificates.make("middle", "middle.test", "top", AUTHORITY)
    serve_tls(own_postgres, certificates.make("server", "db.test", "middle"), middle, top)
    clients.both_refuse("certificate", url)

    expired = certificates.make("server", "db.test", days=-1)
    serve_tls(own_postgres, expired)
    clients.both_refuse("certificate expired", url_as(db, "db.test", "verify-ca", expired))
    clients.both_connect(f"{db}?sslmode=require")


def test_a_client_certificate_stands_in_for_a_password(machine, own_postgres, certificates):
    clients = Clients(machine, own_postgres)
    name = own_postgres.new_database().rpartition("/")[2]
    url = f"postgres://{ROLE}@127.0.0.1:{own_postgres.port}/{name}"
    root = certificates.make("root", "root.test", extensions=AUTHORITY)
    own_postgres.install("root.crt", root.read_text())
    own_postgres.configure("ssl_ca_file = 'root.crt'")
    serve_tls(own_postgres, certificates.make("server", "db.test", "root"), rules="hostssl all all 127.0.0.1/32 cert")

    def url_with(certificate):
        return f"{url}?sslcert={certificate}&sslkey={certificate.with_suffix('.key')}"

    plain = certificates.make("plain", ROLE, "root")
    modern = certificates.make("modern", ROLE, "root", "extendedKeyUsage = clientAuth")
    clients.both_refuse("requires a valid client certificate", url)
    clients.both_connect(url_with(plain))
    clients.both_connect(url, PGSSLCERT=str(modern), PGSSLKEY=str(modern.with_suffix(".key")))
    clients.both_refuse("authentication failed", url_with(certificates.make("other", "other", "root")))
    clients.both_refuse("KeyMismatch", f"{url}?sslcert={plain}&sslkey={modern.with_suffix('.key')}")

    machine.write(".postgresql/postgresql.crt", plain.read_text())
    machine.write(".postgresql/postgresql.key", plain.with_suffix(".key").read_text()).chmod(0o600)
    clients.both_connect(url)


def test_daemons_share_a_pooler_in_transaction_mode_and_leave_nothing_in_its_sessions(machine, postgres):
    direct = postgres.new_database()
    db = PgBouncer(machine, postgres, "transaction").url_of(direct)
    daemons = [machine.serve("--db", db) for _ in range(2)]
    # A batch of this many results is stored with COPY.
    events = playbook_events({"Ping": {f"web{host}": "ok" for host in range(60)}, "Check": {"web1": "failed"}})
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda daemon: daemon.add(events), daemons * 3))

    assert daemons[0].send(runs[0]["uuid"], [{"type": "task_end"}], first=99).status == 400
    machine.run("import", "--db", db, SAMPLES / "2.9-default-free.log")
    machine.run("delete", "--db", db, runs[0]["id"])
    assert len(daemons[1].list("/results", task="Ping", host="web*")) == 5 * 60
    assert daemons[0].everything(runs[1]) == machine.serve("--db", direct).everything(runs[1])

    for process in machine.processes[1:]:
        process.terminate()
        process.wait()
    leftovers = """SELECT (SELECT count(*) FROM pg_prepared_statements), current_setting('jit'),
        (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""
    # Each statement gets the next of the pooler's sessions.
    assert postgres.call("psql", "--no-psqlrc", "-At", db, *[f"--command={leftovers}"] * 4) == "0|on|0\n" * 4


def test_a_pooler_that_cannot_work_is_refused_at_the_start(machine, postgres):
    db = PgBouncer(machine, postgres, "statement").url_of(postgres.new_database())
    serve = ["serve", "--listen", "127.0.0.1:0", "--db"]
    assert "pool_mode to transaction" in machine.run(*serve, db, status=1).stderr
    assert "that the pooler knows" in machine.run(*serve, db.replace("%401", "%402"), status=1).stderr
    assert "ALTER ROLE" in machine.run(*serve, db, status=1, env={"PGOPTIONS": "-c geqo=off"}).stderr


def test_the_health_check_answers_while_every_query_slot_is_taken(machine, postgres):
    db = postgres.new_database()
    daemon = machine.serve("--db", db)
    daemon.add(playbook_events({"Ping": {"web1": "ok"}}))
    locker = machine.start([postgres.bin / "psql", "--no-psqlrc", db], stdin=subprocess.PIPE, text=True)
    print("BEGIN; LOCK TABLE results;", file=locker.stdin, flush=True)

    def count_locks(granted):
        on_results = "database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND relation = "
        sql = f"SELECT count(*) FROM pg_locks WHERE {on_results} 'results'::regclass AND granted = {granted}"
        return int(postgres.sql(db, f"{sql} AND (mode = 'AccessExclusiveLock') = granted")[0][0])

    eventually(lambda: count_locks(granted=True) == 1)
    with ThreadPoolExecutor(MAX_CONCURRENT_QUERIES + 2) as pool:
        try:
            queries = [pool.submit(daemon.list, "/results") for _ in range(MAX_CONCURRENT_QUERIES + 2)]
            eventually(lambda: count_locks(granted=False) == MAX_CONCURRENT_QUERIES)
            assert daemon.request("GET", "/healthz", root="").status == 200
            assert not any(query.done() for query in queries)
        finally:
            locker.stdin.close()
        assert {len(query.result()) for query in queries} == {1}
