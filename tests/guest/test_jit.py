"""JIT code, where a test may choose the pids."""
from support.report import totals


def test_processes_that_had_one_pid(guest, sonde):
    script = 'for SUFFIX in _a _b; do export SUFFIX; echo 4999 >/proc/sys/kernel/ns_last_pid; "$0" map </dev/null; done'
    program = guest.build("tiny_jit.c")
    maps = guest.sonde("record", "-e", "cpu-clock:u", "--", "sh", "-ec", script, program).stdout.split()
    assert maps == ["/tmp/perf-5000.map"] * 2
    for tool, data in (guest.sonde, "perf.data"), (sonde, guest.get("perf.data")):
        names = totals(tool, data, "sym", field="sample")
        assert 0.2 < names["[.] second_a"] / names["[.] second_b"] < 5  # the emulator runs new code unevenly
