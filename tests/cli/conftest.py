"""Fixtures that several files of tests share."""
import pytest

from support.simulated import simulated  # noqa: F401
from support.views import browser, chromium, hostile_recording, terminal, views_program, views_recording  # noqa: F401


@pytest.fixture
def puppet(build):
    return build("puppet.c")
