"""Fixtures and recordings that the tests of the page and of the terminal share."""
import contextlib

import pytest

from support import PROGRAMS
from support.chromium import Chromium
from support.firefox import Firefox
from support.terminal import Terminal

HOSTILE_THREAD = b'<i>"\x1b[2J\xff\xe5\xb9\x85'
HOSTILE_NAMES = {
    "early": b"</script><img src=x onerror=alert(1)><!--",
    "late": b"\x1b]0;owned\x07\x1b[2J\xff'\"&amp;`${x}`%s%n",
    "touch_pages": "幅広い名前e\u0301".encode() * 12,
}


@pytest.fixture(scope="session")
def views_program(build):
    return build("views.c")


def record_views(recording, program, *arguments):
    """A clock, then page faults, with whole stacks."""
    return recording("-g", "-e", "cpu-clock/period=1000000/u", "-e", "page-faults/period=20/u", "--", program,
                     *arguments)


@pytest.fixture(scope="session")
def views_recording(recording, views_program):
    return record_views(recording, views_program, "worker")


@pytest.fixture(scope="session")
def hostile_recording(recording, views_program, products, run):
    def rename(path):
        run("objcopy", *(b"--redefine-sym=%s=%s" % (old.encode(), new.replace(b"=", b":"))
                         for old, new in HOSTILE_NAMES.items()), views_program, path)
    return record_views(recording, products.get("<b>&'views", "hostile names", rename), HOSTILE_THREAD)


@pytest.fixture(scope="module")
def chromium():
    with contextlib.closing(Chromium()) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox():
    with contextlib.closing(Firefox()) as browser:
        yield browser


in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)


@pytest.fixture
def browser(request):
    """Chromium, unless a test is `in_both_browsers`. It fails if its page throws, logs, opens a dialog or loads
    anything but itself."""
    browser = request.getfixturevalue(getattr(request, "param", "chromium"))
    browser.problems, browser.requests = [], []
    yield browser
    browser.settle()
    assert browser.problems == []
    assert len(browser.requests) <= 1


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


def line_number(mark):
    return next(number for number, line in enumerate((PROGRAMS / "views.c").read_text().splitlines(), 1)
                if mark in line)
