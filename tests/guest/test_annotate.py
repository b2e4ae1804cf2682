"""Annotating the kernel and its modules, and a group of hardware events."""
import re

import pytest

READ_ZEROS = ("dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=3000")


def test_kernel_from_vmlinux_on_another_machine(guest, sonde):
    guest.sh("echo 'p:test/read vfs_read' >/sys/kernel/tracing/kprobe_events")
    guest.sonde("record", "-e", "test:read", "--", *READ_ZEROS)
    text = sonde("annotate", "-l", "--vmlinux", guest.vmlinux, "-i", guest.get("perf.data"), "vfs_read").stdout
    assert re.search(r"100.00 read_write.c:\d+\n", text)
    assert re.search(r"call +ffffffff\w+ <(rw_verify_area|security_file_permission)>", text)


def test_kernel_from_kcore(guest):
    guest.sh("echo 'p:test/read vfs_read' >/sys/kernel/tracing/kprobe_events")
    guest.sonde("record", "-e", "test:read", "--", *READ_ZEROS)
    text = guest.sh("""
        mount -t tmpfs none /usr/lib/debug
        trap 'umount /usr/lib/debug' EXIT
        sonde annotate vfs_read""").stdout
    assert re.search(r"call +ffffffff\w+ <(rw_verify_area|security_file_permission)>", text)
    assert "read_write.c" not in text


def test_module(guest):
    guest.sh("""
        grep -q ^tun /proc/modules || insmod $(find /lib/modules -name 'tun.ko*')
        echo 'p:test/open tun:tun_chr_open' >/sys/kernel/tracing/kprobe_events
        mknod /tmp/tun$$ c 10 200
        sonde record -e test:open -- sh -c ": </tmp/tun$$" """)
    text = guest.sonde("annotate", "-l", "tun_chr_open").stdout
    assert re.search(r"100.00 tun.c:\d+\n", text) and re.search(r"call .*<sk_alloc>", text)


def test_hardware_group_has_ipc(arm64_guest):
    """The emulator takes one cycle for each instruction."""
    arm64_guest.sonde("record", "-e", "{cycles,instructions}:u", "-c", "200000", "--",
                      arm64_guest.build("line_costs.c"))
    data = arm64_guest.sonde.json("annotate", "--json", "work")
    assert data["ratios"] == ["IPC"]
    assert data["symbols"][0]["ratios"] == [{"value": pytest.approx(1, abs=0.05), "uncertain": False}]
    assert any(row["text"].startswith("mul ") for row in data["symbols"][0]["instructions"])
