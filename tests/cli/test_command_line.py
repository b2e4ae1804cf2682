"""What every command has in common."""
import re

import pytest

from support import TOP

pytestmark = pytest.mark.quick
COMMANDS = [name.replace("_", "-")
            for name in re.findall(r"^COMMAND\((\w+)\)", (TOP / "src/cli/commands.def").read_text(), re.MULTILINE)]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_help_and_refuses_an_unknown_option(sonde, command):
    assert f"sonde {command}" in sonde(command, "--help").stdout
    assert "not-an-option" in sonde.fails(command, "--not-an-option")


def test_no_privilege_is_needed_to_start(sonde, unprivileged):
    assert unprivileged("--version").stdout == sonde("--version").stdout
