"""QEMU guests, for what must not be done to the host: system-wide recording, kernel probes and sysctl changes.

Each fixture gives a `support.guest.Guest`. A guest boots at its first use and serves the tests that follow.
"""
import subprocess
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, TOP
from support.guest import Guest
from support.machine import Machine


def script(name, *args):
    """Runs one of the project's scripts, and returns what it prints."""
    return subprocess.run([TOP / "scripts" / name, *args], env=OUTER_ENVIRONMENT, check=True, text=True,
                          stdout=subprocess.PIPE).stdout.strip()


@pytest.fixture(scope="session")
def machines(tmp_path_factory):
    """`machines(name)` is the Machine of that name."""
    made = {}

    def machine(name, cpus=None):
        if (name, cpus) not in made:
            arch = name.split("-")[0]
            guests = Path(script("fetch-guests", name))
            sysroot = guests / "arm64-sysroot" if arch == "arm64" else Path("/")
            made[name, cpus] = Machine(guests / name, arch, sysroot, tmp_path_factory.mktemp(name), cpus)
        return made[name, cpus]

    yield machine
    for each in made.values():
        each.halt()


@pytest.fixture(scope="session")
def arm64_sonde(products):
    products.get("arm64", "cross build", lambda _: script("build", "arm64"))
    return TOP / "build/arm64/sonde"


@pytest.fixture
def guest(machines, sonde, products, tmp_path):
    """x86-64 with two CPUs, on Linux 6.1."""
    return Guest(machines("amd64-6.1"), sonde.path, products, tmp_path)


@pytest.fixture
def guest_6_12(machines, sonde, products, tmp_path):
    """x86-64 with two CPUs, on Linux 6.12."""
    return Guest(machines("amd64-6.12"), sonde.path, products, tmp_path)


@pytest.fixture
def guest_5_10(machines, sonde, products, tmp_path):
    """x86-64 with two CPUs, on Linux 5.10, without debug files."""
    return Guest(machines("amd64-5.10"), sonde.path, products, tmp_path)


@pytest.fixture
def wide_guest(machines, sonde, products, tmp_path):
    """x86-64 with 16 CPUs, on Linux 6.1."""
    return Guest(machines("amd64-6.1", 16), sonde.path, products, tmp_path)


@pytest.fixture(params=["guest", "guest_6_12"])
def each_x86_guest(request):
    """Runs the test on both x86-64 kernels."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def arm64_guest(machines, arm64_sonde, products, tmp_path):
    """arm64 with one CPU and a PMU of seven counters, on Linux 6.1."""
    return Guest(machines("arm64-6.1"), arm64_sonde, products, tmp_path)


@pytest.fixture(params=["guest", "guest_6_12", "arm64_guest"])
def each_guest(request):
    """Runs the test on both x86-64 kernels and on arm64."""
    return request.getfixturevalue(request.param)
