"""Gives a part each of the two databases in turn."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from support.postgres import Postgres

from .bench import Bench
from .processes import children_of, cpu_seconds_of
from .servers import Playlog


@dataclass
class Database:
    name: str
    bench: Bench
    postgres: Postgres | None

    def new(self) -> str:
        """Returns the path or the URL of an empty one."""
        if self.postgres:
            return str(self.postgres.new_database())
        return str(self.bench.new_folder() / "history.db")

    def serve(self, location: str) -> Playlog:
        return Playlog(self.bench.new_folder(), location)

    def settle(self, location: str) -> None:
        """Does at once what PostgreSQL does by itself within minutes of a large load."""
        if self.postgres:
            self.postgres.sql(location, "VACUUM ANALYZE")

    def remove(self, location: str) -> None:
        if self.postgres:
            self.postgres.drop_database(location)
        else:
            shutil.rmtree(Path(location).parent)

    def cpu_seconds(self) -> float:
        """The CPU of the database's own processes that are running now. SQLite has none."""
        if not self.postgres:
            return 0
        pid = int((self.postgres.folder / "data/postmaster.pid").read_text().split()[0])
        return cpu_seconds_of([pid, *children_of(pid)])


def each_database(bench: Bench) -> Iterator[Database]:
    yield Database("SQLite", bench, None)
    with Postgres() as postgres:
        yield Database("PostgreSQL", bench, postgres)
