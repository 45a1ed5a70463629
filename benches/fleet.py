"""Measures what the state of the fleet costs: the groups of a large inventory, and facts that have not changed."""

from collections.abc import Iterator

from .bench import Bench, Row
from .fleet_runs import HOSTS_PER_RACK
from .history import History
from .metering import HOST_COUNT, callback_cost, measure_playlog, write_metered_callback
from .playbook import INVENTORY_FILE
from .servers import Playlog, stored_bytes

LARGE_HOST_COUNT = 10_000
GATHERING_RUN_COUNT = 5
# With only one result, nearly all of the callback's work is to record the hosts.
ONE_RESULT = "- {hosts: all, gather_facts: false, tasks: [{debug: {msg: hello}, run_once: true}]}\n"
ONLY_FACTS = "- {hosts: all, tasks: []}\n"


def rows(bench: Bench, _: History) -> Iterator[Row]:
    yield groups_row(bench)
    yield facts_row(bench)


def groups_row(bench: Bench) -> Row:
    playbook = bench.new_folder() / "site.yml"
    playbook.write_text(ONE_RESULT)
    (playbook.parent / INVENTORY_FILE).write_text(large_inventory())
    cost = callback_cost(bench, playbook, host_count=0)
    return Row(
        f"Callback's CPU for the groups of {LARGE_HOST_COUNT:,} hosts, in a run of one `run_once` task",
        f"{cost.share():.1%}",
        f"That is {cost.seconds:.2f} s. The bare run: {cost.bare_seconds:.1f} s",
    )


def large_inventory() -> str:
    """Each host is in a rack, and through that in a region."""
    text = ""
    for rack in range(LARGE_HOST_COUNT // HOSTS_PER_RACK):
        text += f"[rack_{rack}]\nnode-{rack}-[1:{HOSTS_PER_RACK}]\n[region_{rack % 5}:children]\nrack_{rack}\n"
    return text


def facts_row(bench: Bench) -> Row:
    playbook = bench.new_folder() / "site.yml"
    playbook.write_text(ONLY_FACTS)
    callback_folder = write_metered_callback(bench.new_folder())
    with Playlog(bench.new_folder()) as daemon:
        measure_playlog(playbook, daemon, callback_folder)
        bytes_before = stored_bytes(daemon.database_file)
        for _ in range(GATHERING_RUN_COUNT):
            measure_playlog(playbook, daemon, callback_folder)
        added_bytes = stored_bytes(daemon.database_file) - bytes_before
    each = added_bytes / (GATHERING_RUN_COUNT * HOST_COUNT)
    return Row("Disk for a host's facts that have not changed, with the rest of their run", f"{each:.0f} bytes")
