"""Fixtures for all tests. Each test runs in its own empty folder (`tmp_path`), with its own HOME and cache."""
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, SANITIZER, TOP, chance
from support.privileges import mount_tracefs, require
from support.products import Products, compile_program, make_recording
from support.symbolize import make_symbolizer
from support.tool import Tool, end


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config):
    config.pluginmanager.register(chance)
    mount_tracefs()
    # sonde leaves ignored signals ignored, and nohup or a shell's & would pass them on to it.
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)
    # pytest's own folder is closed to other users, and some tests run as one.
    if not config.option.basetemp:
        config.own_folder = Path(tempfile.mkdtemp(prefix="sonde-test-"))
        config.own_folder.chmod(0o711)
        config.option.basetemp = str(config.own_folder / "run")


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session):
    if hasattr(session.config, "own_folder") and not session.testsfailed:
        shutil.rmtree(session.config.own_folder, ignore_errors=True)


def pytest_collection_modifyitems(config, items):
    if SANITIZER:
        distorted = [item for item in items if item.get_closest_marker("unsanitized")]
        config.hook.pytest_deselected(items=distorted)
        items[:] = [item for item in items if item not in distorted]


def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require(*mark.args)


@pytest.fixture(scope="session")
def products(tmp_path_factory):
    """Files made once per run: `products.get(name, recipe, make)`."""
    os.umask(0o022)
    folder = tmp_path_factory.getbasetemp()
    folder.chmod(0o711)
    if "PYTEST_XDIST_WORKER" in os.environ:
        folder = folder.parent
        folder.chmod(0o711)
    (folder / "products").mkdir(exist_ok=True)
    return Products(folder / "products")


@pytest.fixture(scope="session", autouse=True)
def plain_environment(products, tmp_path_factory):
    """Keeps the developer's settings and caches away from the tests, and from fixtures of any scope."""
    for name in ("DEBUGINFOD_URLS", "PAGER", "PERF_PAGER", "DISPLAY", "WAYLAND_DISPLAY", "BROWSER", "COLUMNS",
                 "NO_COLOR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        os.environ.pop(name, None)
    os.environ.update(HOME=str(tmp_path_factory.mktemp("home")), LC_ALL="C.UTF-8", SONDE_EVENT_TABLES="/nonexistent")
    os.environ.setdefault("ASAN_OPTIONS", "abort_on_error=1")
    os.environ.setdefault("UBSAN_OPTIONS", "print_stacktrace=1:abort_on_error=1")


@pytest.fixture(autouse=True)
def home(request, tmp_path, tmp_path_factory, monkeypatch, started):
    """The test's HOME. Its cache is in `home / ".cache"`."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.chdir(tmp_path)
    earlier = len(started)
    yield folder
    while len(started) > earlier:
        end(started.pop())
    # Together they take many gigabytes.
    if not hasattr(request.node, "failed"):
        for path in (tmp_path, folder):
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(exist_ok=True)  # so that no later test gets its name


@pytest.fixture(scope="session")
def started():
    """The processes of `Tool.start` that are still to be ended."""
    processes = []
    yield processes
    for process in processes:
        end(process)


@pytest.fixture(scope="session")
def run(started):
    """Runs any program: `run("objdump", "-d", path).stdout`, `run.start(program)`."""
    return Tool(started=started)


@pytest.fixture(scope="session")
def sonde(run, products):
    """The binary under test, $SONDE or build/sonde. It is a copy that every user can reach."""
    binary = TOP / os.environ.get("SONDE", "build/sonde")
    return run.other(products.get("sonde", "under test", lambda path: shutil.copy(binary, path)))


@pytest.fixture
def unprivileged(sonde, tmp_path, home):
    """sonde run by a user who is not root, owns the test's folder and has no other process. See `.uid`, `.other`."""
    require("user events")
    tool = sonde.other(sonde.path)
    tool.uid = os.geteuid() or 1_000_000 + os.getpid()
    if os.geteuid() == 0:
        for folder in (tmp_path, home):
            os.chown(folder, tool.uid, tool.uid)
    return tool


def peer(run, name):
    return run.other(shutil.which(name) or pytest.skip(f"{name} is not on PATH"))


@pytest.fixture(scope="session")
def perf(run):
    """The distribution's perf."""
    return peer(run, "perf")


@pytest.fixture(scope="session")
def perf_new(run):
    """A current perf, on PATH as perf-new."""
    return peer(run, "perf-new")


@pytest.fixture(scope="session")
def samply(run):
    return peer(run, "samply")


@pytest.fixture(scope="session")
def corpus():
    """The folder of other people's recordings. To parametrize over them, use `support.corpus_manifest()`."""
    return TOP / (os.environ.get("SONDE_CORPUS") or pytest.skip("SONDE_CORPUS is not set"))


@pytest.fixture(scope="session")
def stap_examples():
    """The folder of SystemTap's own examples."""
    done = subprocess.run([TOP / "scripts/fetch-stap", "examples"], env=OUTER_ENVIRONMENT, capture_output=True,
                          text=True)
    if done.returncode:
        pytest.skip("SystemTap's examples could not be downloaded")
    return Path(done.stdout.strip())


@pytest.fixture(scope="session")
def build(products):
    """`build("spin.c", "-static", cc="clang", name="x")` compiles with `-O2 -g -pthread` and then the flags.

    The source is a path under tests/programs, an absolute one, or a list. The result is shared: copy it to change it.
    """
    return lambda source, *flags, cc=None, name=None: compile_program(products, source, flags, cc, name)


@pytest.fixture(scope="session")
def recording(products, sonde):
    """`recording("-g", "--", program, tool=perf)` is the path of a shared recording that lost no samples."""
    require("events")
    return lambda *args, tool=sonde: make_recording(products, tool, args)


@pytest.fixture(scope="session")
def symbolize(products, run):
    """`symbolize(path, addresses)` gives each one's function and its frames: (inlined function, file, line)."""
    return make_symbolizer(products, run)
