"""A guest that is ready for tests/programs/kernel_work.c."""
import contextlib
import re

DEVICES = """
modules=/lib/modules/$(uname -r)/kernel
load() { insmod $modules/$1.ko* $2; }
load fs/configfs/configfs 2>/dev/null || true
load drivers/block/null_blk/null_blk 2>/dev/null || load drivers/block/null_blk
load drivers/block/brd "rd_nr=1 rd_size=1024"
load drivers/net/dummy
load block/mq-deadline 2>/dev/null || true
echo mq-deadline >/sys/block/nullb0/queue/scheduler || true
echo 4 >/proc/sys/vm/nr_hugepages
ip link set lo up
"""
# Reading the debug package takes an emulated CPU many times as long as BTF does.
HIDE_DEBUG = "mkdir -p /usr/lib/debug; mount -t tmpfs none /usr/lib/debug"


@contextlib.contextmanager
def without_debug_package(guest):
    guest.sh(HIDE_DEBUG)
    try:
        yield
    finally:
        if guest.machine.qemu:
            guest.sh("umount /usr/lib/debug")


@contextlib.contextmanager
def kernel_work(guest):
    """Gives the program. Meanwhile the guest has its devices, and no debug package."""
    program = guest.build(["kernel_work.c", "kernel_work_net.c", "kernel_work_rare.c"], "-static",
                          "-fno-optimize-sibling-calls")
    guest.sh(DEVICES)
    try:
        with without_debug_package(guest):
            yield program
    finally:
        if guest.machine.qemu:
            guest.sh("rmmod null_blk brd dummy; echo 0 >/proc/sys/vm/nr_hugepages")


def facts_in(text):
    return dict(re.findall(r"^@(\w+) (-?\d+)$", text, re.MULTILINE))
