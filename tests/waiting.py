"""Helpers for tests that run servers and other programs."""

import secrets
import shutil
import socket
import time
from contextlib import suppress

import pytest


def eventually(condition, seconds=90):
    """The condition's first true value. The limit only ends a test that would otherwise hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def free_port(kind=socket.SOCK_STREAM):
    """Below those that the system gives to outgoing connections, one of which could take it before a server does."""
    while True:
        with socket.socket(type=kind) as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 20000 + secrets.randbelow(10000)))
            return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")
