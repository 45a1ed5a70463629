"""Drives the real parts: the binary, Ansible and PostgreSQL."""

import os
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("PLAYLOG_TEST_BINARY", TARGET / "debug/playlog"))
SAMPLES = ROOT / "tests/samples"


def missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"CI skips nothing, but {what}")
    pytest.skip(what)


def eventually(probe, seconds=60):
    """The first true value that `probe` gives."""
    deadline = time.monotonic() + seconds
    while not (value := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
