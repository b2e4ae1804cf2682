"""Fixtures for the tests of the interactive views."""
from support.views import browser, chromium, hostile_recording, terminal, views_program, views_recording  # noqa: F401
