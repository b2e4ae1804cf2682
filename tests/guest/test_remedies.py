"""Warnings whose remedies need a machine of their own."""
import signal
import time
from concurrent.futures import ThreadPoolExecutor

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
        guest.sonde("record", "-F", 200, "--", guest.build("cpu_work.c"), "calls", 500)
        return guest.sonde("report", "--stdio").stderr

    assert "record with kernel.kptr_restrict=0" in said(2)
    assert UNNAMED not in said(0)


def test_waits_whose_stacks_need_a_privilege(guest):
    record = ["record", "--wall", "--", "sleep", 2]
    assert "need CAP_PERFMON or kernel.perf_event_paranoid=1" in guest.unprivileged(*record).stderr
    guest.sh("echo 1 >/proc/sys/kernel/perf_event_paranoid")
    assert "CAP_PERFMON" not in guest.unprivileged(*record).stderr
