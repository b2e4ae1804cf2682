"""Names in the kernel and its modules, with KASLR on."""
import re

from support.report import totals

WORK = "dd if=/dev/zero of=/dev/null bs=64k count=3000"
KERNEL = "[kernel.kallsyms],[kernel.vmlinux]"  # the second when perf found the image


def kernel_symbols(tool, data, *options):
    return totals(tool, data, "sym", "--dsos", KERNEL, *options, field="sample")


def test_kernel_names_here_and_elsewhere(each_x86_guest, sonde, home):
    guest = each_x86_guest
    guest.perf("record", "-o", "perf.data", "--no-buildid-cache", "--", *WORK.split())
    there = kernel_symbols(guest.sonde, "perf.data")
    assert there and not any("0x" in name for name in there)

    # This machine runs another kernel, whose kallsyms must not be used.
    data = guest.get("perf.data")
    assert all("0x" in name for name in kernel_symbols(sonde, data))
    assert "not the running one" in sonde("report", "--health", "-i", data).stdout

    # vmlinux is at its link address. It knows sizes and may prefer other aliases.
    by_vmlinux = kernel_symbols(sonde, data, "--vmlinux", guest.vmlinux)
    assert sum((by_vmlinux & there).values()) > 0.8 * sum(there.values())
    lines = totals(sonde, data, "srcline", "--vmlinux", guest.vmlinux, "--dsos", KERNEL)
    assert re.match(r"[\w-]+\.[chS]:\d+", lines.most_common(1)[0][0])

    # A listing from another boot.
    listing = guest.run("cat", "/proc/kallsyms").stdout.splitlines()
    moved = data.with_name("kallsyms")
    moved.write_text("".join(f"{int(line[:16], 16) - 0x2200000:016x}{line[16:]}\n" for line in listing
                             if line.startswith("ffff")))
    assert kernel_symbols(sonde, data, "--kallsyms", moved) == there


def test_another_vmlinux_is_not_used(guest, sonde):
    guest.perf("record", "-o", "perf.data", "--no-buildid-cache", "--", *WORK.split())
    result = sonde("report", "--stdio", "-i", guest.get("perf.data"), "--vmlinux", sonde.path)
    assert "not the recorded kernel" in result.stderr


def test_module_names_travel_with_the_recording(each_x86_guest, sonde):
    guest = each_x86_guest
    guest.sh("grep -q ^loop /proc/modules || insmod /lib/modules/*/kernel/drivers/block/loop.ko*")
    ours, theirs = (tool("kallsyms", "loop_queue_rq").stdout.split() for tool in (guest.sonde, guest.perf))
    assert ours[:3] == theirs[:3] and ours[3].split("-")[0] == theirs[3].split("-")[0]
    guest.sh("truncate -s 1M /tmp/disk; losetup /dev/loop5 /tmp/disk")
    guest.sonde("probe", "-m", "loop", "loop_queue_rq")
    guest.sonde("record", "-g", "-e", "probe:loop_queue_rq", "--", "dd", "if=/dev/loop5", "of=/dev/null")
    guest.perf("record", "-o", "theirs.data", "-e", "probe:loop_queue_rq", "--", "dd", "if=/dev/loop5", "of=/dev/null")
    guest.sh("losetup -d /dev/loop5")
    expected = {("[loop]", "[k] loop_queue_rq")}
    assert set(totals(guest.sonde, "perf.data", "dso,sym")) == expected
    assert set(totals(guest.sonde, "theirs.data", "dso,sym")) == expected
    assert all(line.startswith("loop.c:") for line in totals(guest.sonde, "perf.data", "srcline"))
    assert set(totals(sonde, guest.get("perf.data"), "dso,sym")) == expected


def test_long_bpf_program_that_was_loaded_before(guest, sonde):
    listed = guest.sh("""mkfifo in out; "$1" <in >out & exec 3>in; read loaded <out
                         grep -o 'bpf_prog_.*long_one' /proc/kallsyms
                         "$2" record -a -- sh -c 'echo >&3; sleep 1'
                         """,
                      guest.build("long_bpf.c"), guest.sonde.path).stdout.strip()
    names = totals(sonde, guest.get("perf.data"), "sym", "--comms", "long_bpf", field="sample")
    assert names.most_common(1)[0][0] == f"[k] {listed}"
    assert sum(count for name, count in names.items() if name.startswith("[k] 0x")) < 0.02 * sum(names.values())
