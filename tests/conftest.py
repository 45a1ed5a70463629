import contextlib
import sqlite3

import pytest

from support.machine import Ansible, Machine
from support.nights import NIGHTS, nights
from support.postgres import Postgres


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture
def own_postgres():
    """A server that the test may stop or reconfigure."""
    server = Postgres()
    yield server
    server.remove()


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, machine):
    if request.param == "sqlite":
        return str(machine.home / "history.db")
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def sql(request, db):
    """Runs a statement in `db` as another program would, and gives its rows as text."""

    def in_sqlite(statement):
        with contextlib.closing(sqlite3.connect(db, isolation_level=None)) as connection:
            return [
                tuple("" if value is None else str(value) for value in row) for row in connection.execute(statement)
            ]

    return (lambda statement: request.getfixturevalue("postgres").sql(db, statement)) if "://" in db else in_sqlite


@pytest.fixture
def api(machine, db):
    """A daemon on each database in turn."""
    return machine.serve("--db", db)


@pytest.fixture
def daemon(machine):
    """A daemon on its default database."""
    return machine.serve()


@pytest.fixture(params=["2.9", "2.16", "2.19", "newest"])
def each_ansible(request, machine):
    return Ansible(machine, request.param)


@pytest.fixture
def ansible(machine):
    return Ansible(machine, "2.19")


@pytest.fixture(scope="session")
def night_files(tmp_path_factory, worker_id):
    own = tmp_path_factory.getbasetemp()
    return nights((own if worker_id == "master" else own.parent) / "nights")


@pytest.fixture
def recorded_nights(machine, night_files):
    """A daemon on its default database, which holds the dozen nights."""
    machine.run("import", *(night_files / f"{night}.jsonl" for night in NIGHTS))
    return machine.serve()
