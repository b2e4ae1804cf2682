"""Warnings whose remedies need a machine of their own."""
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import wait_for
from support.cpu_time import gaps
from support.remedies import TRIES, UNNAMED


def test_a_hypervisor_that_holds_up_the_machine(guest):
    """A stopped QEMU lets the guest's clock run on, and does not tell it of the stolen time."""
    machine, work = guest.machine, guest.build("cpu_work.c")
    script = f"echo began >/dev/console; {work} spin 3000; echo ended >/dev/console"
    with ThreadPoolExecutor(1) as pool:
        noisy = pool.submit(guest.sonde, "record", "-F", 20, "--", "sh", "-c", script)
        wait_for(lambda: b"began" in machine.console or noisy.done(), timeout=300)
        while b"ended" not in machine.console and not noisy.done():
            machine.qemu.send_signal(signal.SIGSTOP)
            time.sleep(0.5)
            machine.qemu.send_signal(signal.SIGCONT)
            time.sleep(0.05)
    assert "holds up the timer (record again when the host is quieter)" in noisy.result().stderr
    assert gaps(guest.sonde)["[not sampled]"] > 30
    assert any("holds up" not in guest.sonde("record", "-F", 20, "--", work, "spin", 1000).stderr for _ in range(TRIES))


def test_hidden_kernel_addresses(guest):
    def said(level):
        guest.sh(f"echo {level} >/proc/sys/kernel/kptr_restrict")
        # The guest's loader is stripped, and slow enough there to be a tenth of the samples.
        guest.sonde("record", "-F", 200, "--", guest.build("cpu_work.c", "-static"), "calls", 500)
        return guest.sonde("report", "--stdio").stderr

    assert "record with kernel.kptr_restrict=0" in said(2)
    assert UNNAMED not in said(0)


def test_the_vdso_of_another_kernel(guest, sonde, run):
    Path("a.c").write_text("#include <time.h>\nint main(void) { struct timespec now; while (clock() < 1000000) "
                           "for (int i = 0; i < 99999; i++) clock_gettime(CLOCK_MONOTONIC_COARSE, &now); }")
    run("gcc", "a.c", "-o", "clocks")
    guest.put(Path("clocks").resolve())
    guest.perf("record", "-e", "cpu-clock:u", "-F", 200, "./clocks")
    report = ["report", "--stdio", "--dsos", "[vdso]", "-i", guest.get("perf.data")]
    assert "install the debug package of the recorded kernel" in sonde(*report).stderr
    [vdso] = guest.root.glob("usr/lib/debug/**/vdso/vdso64.so")
    first, rest = re.search(r"Build ID: (..)(\w+)", run("readelf", "-n", vdso).stdout).groups()
    link = Path(f"installed/usr/lib/debug/.build-id/{first}/{rest}.debug")  # as the package has it
    link.parent.mkdir(parents=True)
    link.symlink_to(vdso)
    cured = sonde(*report, "--symfs", "installed")
    assert UNNAMED not in cured.stderr and "clock_gettime" in cured.stdout


def test_waits_whose_stacks_need_a_privilege(guest):
    record = ["record", "--wall", "--", "sleep", 2]
    assert "need CAP_PERFMON or kernel.perf_event_paranoid=1" in guest.unprivileged(*record).stderr
    guest.sh("echo 1 >/proc/sys/kernel/perf_event_paranoid")
    assert "CAP_PERFMON" not in guest.unprivileged(*record).stderr


def test_more_pinned_events_than_counters(arm64_guest):
    def said(count):
        events = [word for _ in range(count) for word in ("-e", "instructions:D")]
        work = arm64_guest.build("cpu_work.c")
        return arm64_guest.sonde("record", "-c", 1000000, *events, "--", work, "spin", 50).stderr

    assert "pin fewer events" in said(9)
    assert "pin fewer events" not in said(4)


def test_bpf_programs_that_kallsyms_does_not_list(guest):
    def said(*options):
        guest.sh("""echo 0 >/proc/sys/net/core/bpf_jit_kallsyms
                    rm -f in out; mkfifo in out; "$1" <in >out & exec 3>in; read loaded <out
                    shift; "$@" -p $! -- sh -c 'echo >&3; sleep 1'
                    wait; echo 1 >/proc/sys/net/core/bpf_jit_kallsyms""",
                 guest.build("long_bpf.c"), guest.sonde.path, "record", "-F", 200, *options)
        return guest.sonde("report").stderr

    assert "record as root, without --no-bpf-event" in said("--no-bpf-event")
    assert "BPF programs" not in said()
