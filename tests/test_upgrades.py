"""What each release stored opens whole, and what it offered is still there. The samples never change."""

import gzip
import json

import pytest

from support.api import Api
from support.releases import DELETED, HALF_SENT, RELEASES, import_log, offered

# These keys of the OpenAPI document are for readers, so a release may change them.
PROSE = {"description", "summary", "info", "operationId", "tags"}
# It stands for a missing field, and differs from every value, null included.
ABSENT = object()


@pytest.fixture(params=sorted(folder.name for folder in RELEASES.iterdir()))
def frozen(request):
    """A function that reads one of a release's frozen files."""
    return lambda name: gzip.decompress((RELEASES / request.param / f"{name}.gz").read_bytes())


@pytest.fixture
def expected(frozen):
    return json.loads(frozen("expected.json"))


def lost_data(old, new, place=""):
    """Returns the paths at which `new` differs from `old`, other than by further fields."""
    if isinstance(old, dict) and isinstance(new, dict):
        lost = []
        for key in old:
            lost += lost_data(old[key], new.get(key, ABSENT), f"{place}/{key}")
        return lost
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return lost_data(dict(enumerate(old)), dict(enumerate(new)), place)
    return [] if old == new else [place]


def lost_offers(old, new, place=""):
    """Returns the paths that `old` offers and `new` does not. Lists may grow or be reordered, and prose may change."""
    if isinstance(old, dict) and isinstance(new, dict):
        # Under "properties" a key is a field's name, even if it is "description".
        keys = old.keys() if place.endswith("/properties") else old.keys() - PROSE
        lost = []
        for key in keys:
            lost += lost_offers(old[key], new.get(key), f"{place}/{key}")
        return lost
    if isinstance(old, list) and isinstance(new, list):
        return [f"{place}/{one}" for one in old if all(lost_offers(one, other) for other in new)]
    return [] if old == new else [place]


def test_the_comparisons_notice_a_loss():
    assert lost_data({"a": [{"b": None}], "c": [1]}, {"a": [{"d": 1}], "c": [1, 2]}) == ["/a/0/b", "/c"]
    old = {"properties": {"tags": {"enum": ["a", "b"], "description": "then"}}}
    assert lost_offers(old, {"properties": {"tags": {"enum": ["c", "a"]}}}) == ["/properties/tags/enum/b"]


def test_a_released_database_opens_whole_and_goes_on(request, machine, db, frozen, expected):
    kind = "postgres" if "://" in db else "sqlite"
    if kind == "postgres":
        postgres = request.getfixturevalue("postgres")
        (postgres.folder / "dump.sql").write_bytes(frozen("postgres.sql"))
        postgres.call("psql", "-X", "--set=ON_ERROR_STOP=1", "--file=dump.sql", db)
    else:
        machine.write(db, frozen("history.db"))
    api = Api(machine.serve("--db", db).url, expected[kind]["token"])
    runs = expected[kind]["runs"]
    assert lost_data(runs, {uuid: api.everything({"uuid": uuid}) for uuid in runs}) == []
    assert len(api.list(f"/runs/{expected['recorded']}/results", q="rotated access")) == 2
    assert [run["uuid"] in runs for run in import_log(api)] == [True]
    assert api.request("POST", f"/runs/{DELETED}/events", frozen("journal.jsonl")).status == 410
    assert api.request("POST", f"/runs/{HALF_SENT}/events", frozen("journal.jsonl")).status == 200
    assert lost_data(runs[expected["recorded"]]["results"], api.everything({"uuid": HALF_SENT})["results"]) == []


@pytest.mark.parametrize("name", ["journal.jsonl", "export.jsonl"])
def test_released_events_give_the_same_run(machine, daemon, frozen, expected, name):
    (run,) = machine.json("import", machine.write(name, frozen(name)))
    assert lost_data(expected["sqlite"]["runs"][run["uuid"]], daemon.everything(run)) == []


def test_no_route_parameter_or_field_is_taken_away(daemon, frozen):
    assert lost_offers(json.loads(frozen("openapi.json")), daemon.get("/openapi.json")) == []


def test_no_command_flag_or_callback_option_is_taken_away(machine, expected):
    now = offered(machine)
    assert "--db" in expected["commands"]["token create"]
    assert "PLAYLOG_URL" in expected["callback_options"]
    assert lost_offers({name: expected[name] for name in now}, now) == []
