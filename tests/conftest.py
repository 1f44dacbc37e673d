import os
import random
import secrets
from pathlib import Path

import hypothesis
import numpy as np
import pytest

from tests.cluster import QUIET
from trafficgym.cli import main
from trafficgym.control.plans import search

hypothesis.settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],  # it reads the clock
)
hypothesis.settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "agg")
os.environ.update(QUIET)  # Ray reads some of it on import, whichever test imports it first


@pytest.fixture(autouse=True)
def same_draws_every_time(monkeypatch):
    """An unseeded `reset` or `sample` still draws anew, but alike in every run of the test."""
    entropy, process = random.Random(0), os.getpid()

    def bits(count):  # a forked process must not repeat its parent's draws
        return entropy.getrandbits(count) if os.getpid() == process else secrets.randbits(count)

    monkeypatch.setattr(np.random.bit_generator, "randbits", bits)


@pytest.fixture(autouse=True)
def short_plan_search(monkeypatch):
    """Every default table has one."""
    monkeypatch.setattr(search, "MOST_RUNS", 64)


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("TRAFFICGYM_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("TRAFFICGYM_DATA does not name the public data")
    return Path(folder).resolve()


@pytest.fixture
def cli(capsys):
    """Runs the command; returns its status, standard output and standard error."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code or 0, *capsys.readouterr()

    return run
