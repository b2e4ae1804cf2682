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
echo mq-deadline >/sys/block/nullb0/queue/scheduler
echo 4 >/proc/sys/vm/nr_hugepages
ip link set lo up
"""


@contextlib.contextmanager
def kernel_work(guest):
    """Gives the program. Its devices are removed afterwards."""
    program = guest.build(["kernel_work.c", "kernel_work_net.c"], "-static", "-fno-optimize-sibling-calls")
    guest.sh(DEVICES)
    try:
        yield program
    finally:
        guest.sh("rmmod null_blk brd dummy; echo 0 >/proc/sys/vm/nr_hugepages; ip link set lo down")


def facts_in(text):
    return dict(re.findall(r"^@(\w+) (-?\d+)$", text, re.MULTILINE))
