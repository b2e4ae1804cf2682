"""`stat` and `list`, whose cost is their start-up."""
import os
import sys
import tempfile
from pathlib import Path
from unittest import mock

from harness import PERF, TOP, row, run, side_by_side

BOTH = tuple(dict.fromkeys((PERF, "perf")))


@row("stat-true", "`stat true`", target="2x the faster perf")
def _():
    return side_by_side("stat", "true", check=None, peers=BOTH)


@row("list", "`list`", target="2x the faster perf")
def _():
    return side_by_side("list", check=None, peers=BOTH)


def on_simulated_server(*args):
    """Both run on the tests' Sapphire Rapids, whose counters cost each of them the same."""
    if not (TOP / "build/event-tables").exists():
        run(TOP / "scripts/event-tables")
    sys.path.append(str(TOP / "tests"))
    from support.simulated import SimulatedMachine

    folder = Path(tempfile.mkdtemp(dir=".")).resolve()
    run("gcc", "-O2", "-shared", "-fPIC", *(TOP / "tests/programs/simulated_pmu").glob("*.c"), "-o", folder / "pmu.so")
    env = {**SimulatedMachine("intel-server", folder / "sys", folder / "pmu.so").env,
           "SONDE_EVENT_TABLES": TOP / "build/event-tables"}
    del env["SIMULATED_LOG"]
    with mock.patch.dict(os.environ, {name: str(value) for name, value in env.items()}):
        return side_by_side(*args, check=None)


@row("list-vendor", "`list`, simulated Sapphire Rapids", target="3x")
def _():
    return on_simulated_server("list")


@row("stat-metrics", "`stat -M TopdownL1 true`, simulated Sapphire Rapids", target="3x")
def _():
    return on_simulated_server("stat", "-M", "TopdownL1", "true")


@row("stat-metrics-deep", "`stat -M TopdownL3 true`, simulated Sapphire Rapids", target="3x")
def _():
    return on_simulated_server("stat", "-M", "TopdownL3", "true")
