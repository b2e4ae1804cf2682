"""`top` and `profile` on a whole machine."""
import re

import pytest


@pytest.mark.parametrize("command", ["top --stdio -d 1", "profile -a --no-inline"])
def test_all_cpus(guest, command):
    program = guest.build("phases.c")
    script = f'"$1" >ready & until [ -s ready ]; do sleep 0.1; done; sonde {command} --duration 2 -F 200; kill $!'
    text = guest.sh(script, program).stdout
    assert re.search(r"% .* before\b", text)
    assert "[kernel.kallsyms]" in text
