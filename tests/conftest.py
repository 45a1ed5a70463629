"""The fixtures that all test files share."""

import contextlib
import os
import shutil
import sqlite3

import pytest
from playwright.sync_api import expect, sync_playwright

from support import missing
from support.controller import Ansible
from support.machine import Machine
from support.nights import NIGHTS, record_nights
from support.postgres import Postgres, QuickPostgres
from support.recordings import site_recording
from support.shared import SharedFolders

# Each is the name of an environment in tests/environments.
ANSIBLE_VERSIONS = ["2.9", "2.16", "2.19", "newest"]
DEFAULT_ANSIBLE_VERSION = "2.19"
# Each worker starts its own PostgreSQL and Chromium, which costs more than further workers save.
MAX_WORKERS = 8
CHROMIUM_FLAGS = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"

expect.set_options(timeout=30_000)


def pytest_xdist_auto_num_workers():
    """Tests often wait for other programs, so it takes two workers to keep a core busy."""
    cores = len(os.sched_getaffinity(0))
    return min(2 * cores, MAX_WORKERS)


def pytest_collection_modifyitems(items):
    """Tests that need a longer timeout go first, so that the other workers do not wait for one of them at the end."""
    items.sort(key=lambda item: item.get_closest_marker("timeout") is None)


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    yield machine
    machine.close()


@pytest.fixture(scope="session")
def postgres():
    """A server that tests share, each with a database of its own."""
    with QuickPostgres() as server:
        yield server


@pytest.fixture
def own_postgres():
    """A server that the test may stop or reconfigure."""
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def db(request, machine):
    """The path or URL of an empty database. A test that takes it runs once on SQLite and once on PostgreSQL."""
    if request.param == "sqlite":
        yield str(machine.home / "history.db")
        return

    postgres = request.getfixturevalue("postgres")
    url = postgres.new_database()
    yield url
    # Hundreds of old databases would be written to the disk, and would keep autovacuum busy.
    postgres.drop_database(url)


@pytest.fixture
def sql(request, db):
    """A function that runs a statement in `db` as another program would, and returns its rows as text."""

    def in_postgres(statement):
        return request.getfixturevalue("postgres").sql(db, statement)

    def in_sqlite(statement):
        with contextlib.closing(sqlite3.connect(db, isolation_level=None)) as connection:
            rows = connection.execute(statement).fetchall()
        # psql prints NULL as an empty string, and the two databases' rows must compare equal.
        return [tuple("" if value is None else str(value) for value in row) for row in rows]

    return in_postgres if db.startswith("postgres://") else in_sqlite


@pytest.fixture
def api(machine, db):
    """A daemon on `db`, so the test runs once for each database."""
    return machine.serve("--db", db)


@pytest.fixture
def daemon(machine):
    """A daemon on its default SQLite database."""
    return machine.serve()


@pytest.fixture(params=ANSIBLE_VERSIONS)
def each_ansible(request, machine):
    return Ansible(machine, request.param)


@pytest.fixture
def ansible(machine):
    return Ansible(machine, DEFAULT_ANSIBLE_VERSION)


@pytest.fixture(scope="session")
def shared_folders(tmp_path_factory, worker_id):
    own_folder = tmp_path_factory.getbasetemp()
    is_only_process = worker_id == "master"
    # The folder of each xdist worker lies inside the session's.
    return SharedFolders(own_folder if is_only_process else own_folder.parent)


@pytest.fixture(params=ANSIBLE_VERSIONS)
def each_site_recording(request, shared_folders, machine):
    return site_recording(shared_folders, machine, request.param)


@pytest.fixture
def default_site_recording(shared_folders, machine):
    return site_recording(shared_folders, machine, DEFAULT_ANSIBLE_VERSION)


@pytest.fixture(scope="session")
def night_files(shared_folders):
    """A folder with N.jsonl and N.log for each of the dozen nights."""
    return shared_folders.get("nights", record_nights)


@pytest.fixture
def recorded_nights(machine, night_files):
    """A daemon on its default database, which holds the dozen nights."""
    exports = [night_files / f"{night}.jsonl" for night in NIGHTS]
    machine.run("import", *exports)
    return machine.serve()


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(playwright):
    path = shutil.which("chromium")
    if not path:
        missing("there is no chromium on PATH")
    return playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS.split())


@pytest.fixture
def firefox_page(playwright):
    """A page in the system's own Firefox, which is driven through WebDriver BiDi."""
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        missing("there is no firefox on PATH")
    with playwright.firefox.launch(channel="moz-firefox", executable_path=path) as firefox:
        yield firefox.new_page()


@pytest.fixture
def page(request, browser):
    """A page in a new browser context. An indirect parameter gives the context's options."""
    errors = []

    def on_console(message):
        if message.type == "error":
            errors.append(message.text)

    with browser.new_context(**getattr(request, "param", {})) as context:
        page = context.new_page()
        page.errors = errors
        page.on("console", on_console)
        page.on("pageerror", lambda error: page.errors.append(error))
        yield page
        assert page.errors == []
