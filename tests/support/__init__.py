"""Helpers that drive the real parts: the binary, Ansible and PostgreSQL."""

import os
import socket
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = Path(os.environ.get("PLAYLOG_TEST_BINARY", TARGET / "debug/playlog"))
SAMPLES = ROOT / "tests/samples"

POLL_INTERVAL_SECONDS = 0.02


def missing(reason):
    """Skips the test because this machine lacks something that it needs. In CI it fails the test instead."""
    if os.environ.get("CI"):
        pytest.fail(f"CI skips nothing, but {reason}")
    pytest.skip(reason)


def eventually(probe, seconds=60):
    """Calls `probe` until it returns a true value, and returns that value."""
    deadline = time.monotonic() + seconds
    while True:
        value = probe()
        if value:
            return value
        assert time.monotonic() < deadline, f"the condition was still false after {seconds} seconds"
        time.sleep(POLL_INTERVAL_SECONDS)


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        _, port = listener.getsockname()
        return port
