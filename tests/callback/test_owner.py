"""A journal's owner is told from other processes. tests/test_journal_delivery.py has the shared rules."""

import dataclasses
import os
import subprocess

import pytest

from playlog_callback.owner import OwnerState, identify_process, state_of_owner


@pytest.fixture
def file(tmp_path):
    with (tmp_path / "journal").open("wb") as file:
        yield file


@pytest.mark.parametrize(
    ("difference", "state"),
    [
        ({}, OwnerState.ALIVE),
        ({"started": "earlier"}, OwnerState.DEAD),
        ({"started": None}, OwnerState.UNKNOWN),
        ({"machine": "elsewhere"}, OwnerState.UNKNOWN),
        ({"namespace": "pid:[1]"}, OwnerState.UNKNOWN),
    ],
)
def test_an_owner_is_judged_only_from_its_own_machine_and_namespace(file, difference, state):
    this_process = dataclasses.asdict(identify_process(os.getpid()))
    assert state_of_owner(this_process | difference, file) is state


def test_an_owner_is_dead_both_before_and_after_it_is_reaped(file):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        owner = dataclasses.asdict(identify_process(child.pid))
        child.stdin.close()
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        assert state_of_owner(owner, file) is OwnerState.DEAD
    assert state_of_owner(owner, file) is OwnerState.DEAD
