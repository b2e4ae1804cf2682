"""Fixtures that several files of tests share."""
import pytest

from support.page import export, page  # noqa: F401
from support.simulated import simulated  # noqa: F401
from support.views import (browser, chromium, firefox, hostile_recording, terminal, views_program,  # noqa: F401
                           views_recording)


@pytest.fixture
def puppet(build):
    return build("puppet.c")
