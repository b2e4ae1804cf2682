"""Probes of the kernel and of modules, fired with KASLR on, and user probes on arm64."""
import contextlib
import re

import pytest

from support.probes import check_strings, check_values, counts, hits, parse_hits, traced

READ = ["dd", "if=/init", "of=/dev/null", "bs=1234", "count=1"]


@contextlib.contextmanager
def stock(guest):
    """As if the debug package were not installed."""
    guest.sh("mount -t tmpfs none /usr/lib/debug")
    try:
        yield
    finally:
        guest.sh("umount /usr/lib/debug")


def kernel_probes(guest):
    return guest.run("cat", "/sys/kernel/tracing/kprobe_events").stdout.splitlines()


def inode(guest):
    return int(guest.run("stat", "-c%i", "/init").stdout)


def fire(guest, command, *events):
    return hits(guest.sonde, command, extra=["-e", ",".join(f"probe:{event}" for event in events)])


def test_functions_lines_and_inlined_copies(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    lines = re.search("probed are: (.*)", sonde.fails("probe", "-L", "vfs_read"))[1].split()
    line = next(number for number in map(int, lines) if number >= 4)
    sonde("probe", "-a", "vfs_read count file->f_inode->i_ino name=file->f_path.dentry->d_name.name:string "
          "init_task.comm:string", "-a", f"vfs_read:{line} count", "-a", "vfs_read%return $retval",
          "-a", "opened=do_sys_openat2 filename:string@user other=filename:ustring", "-a", "file_ppos")
    found = fire(guest, READ, "vfs_read", f"vfs_read_L{line}", "vfs_read__return", "opened", "file_ppos")
    assert found["vfs_read"].count({"count": 1234, "i_ino": inode(guest), "name": "init", "comm": "swapper/0"}) == 1
    assert found[f"vfs_read_L{line}"].count({"count": 1234}) == 1
    assert {"arg1": min(1234, int(guest.run("stat", "-c%s", "/init").stdout))} in found["vfs_read__return"]
    assert {"filename": "/init", "other": "/init"} in found["opened"]
    assert len(found["file_ppos"]) >= 2

    listing = sonde("probe", "-l", "vfs_read*").stdout
    assert re.findall(r"\(on (\S+)@\S*fs/read_write.c", listing) == ["vfs_read", f"vfs_read:{line}", "vfs_read%return"]
    sonde("probe", "-d", "*")
    assert kernel_probes(guest) == []


def test_a_stock_kernel_has_its_types_in_btf(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    with stock(guest):
        sonde("probe", "-a", "vfs_read file->f_inode->i_ino count", "-a", "vfs_read%return $retval")
        assert fire(guest, READ, "vfs_read")["vfs_read"].count({"i_ino": inode(guest), "count": 1234}) == 1
        assert "\t\tstruct file*\tfile\n" in sonde("probe", "-V", "vfs_read").stdout
        assert re.search(r"file=\S+ buf=\S+ count=\S+ pos=", sonde("probe", "-D", "vfs_read $params").stdout)
        assert "(on vfs_read with i_ino count)" in sonde("probe", "--list").stdout
        assert "vfs_read\n" in sonde("probe", "-F", "vfs_*").stdout
        assert "BTF gives only the parameters" in sonde.fails("probe", "-D", "vfs_read ret")
        assert "linux-image-" in sonde.fails("probe", "vfs_read:3")


def test_perf_and_sonde_share_kernel_probes(guest):
    guest.sonde("probe", "ours=vfs_read count")
    guest.perf("probe", "theirs=vfs_read count")
    guest.perf("record", "-o", "perf.data", "-e", "probe:ours", *READ)
    assert {"count": 1234} in parse_hits(guest.perf("script", "-i", "perf.data").stdout)["ours"]
    assert {"count": 1234} in fire(guest, READ, "theirs")["theirs"]
    ours, theirs = (line.split()[1:] for line in kernel_probes(guest))
    assert ours == theirs


def test_modules(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    load = "insmod /lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko*"
    debug_file = f"/usr/lib/debug/lib/modules/{guest.release}/kernel/drivers/net/dummy.ko"
    carrier = ["sh", "-c", "ip link set dummy0 up; echo 0 >/sys/class/net/dummy0/carrier"]
    spec = "dummy_change_carrier dev->name:string new_carrier"
    sonde("probe", "-m", debug_file, "-a", f"early={spec} numdummies", "-a", "line=dummy_change_carrier:2 new_carrier")
    guest.sh(load)
    try:
        sonde("probe", "-m", "dummy", f"named={spec}")
        with stock(guest):
            sonde("probe", "-m", "dummy", f"stock={spec}")
            assert "use -m dummy" in sonde.fails("probe", "dummy_change_carrier")
        expected = {"name": "dummy0", "new_carrier": 0}
        assert fire(guest, carrier, "early", "line", "named", "stock") == {
            "early": [{**expected, "numdummies": 1}], "line": [{"new_carrier": 0}],
            "named": [expected],
            "stock": [expected]}
        assert re.search(r"on dummy_change_carrier@\S*dummy.c in dummy with", sonde("probe", "-l", "named").stdout)
    finally:
        guest.sh("echo >/sys/kernel/tracing/kprobe_events; rmmod dummy")


def test_the_manuals_wildcard(guest):
    guest.sonde("probe", "schedule*")
    assert counts(guest.sonde, ["sleep", "0.01"], extra=["-e", "probe:schedule"])["schedule"] >= 1
    assert "Removed event: probe:schedule_timeout\n" in guest.sonde("probe", "--del=schedule*").stderr
    assert kernel_probes(guest) == []


def test_a_compressed_module_by_its_path(sonde, machines):
    module = next((machines("amd64-6.12").kernel / "root/lib/modules").rglob("dummy.ko.xz"))
    assert sonde("probe", "-m", module, "-D", "dummy_xmit").stdout == "p:probe/dummy_xmit dummy:dummy_xmit+0\n"


def test_refusals(guest):
    sonde = guest.sonde
    assert "start-up code" in sonde.fails("probe", "start_kernel")
    assert "blacklist" in sonde.fails("probe", "exc_int3")
    assert "inside an instruction" in sonde.fails("probe", "vfs_read+1")
    assert "per-" in sonde.fails("probe", "vfs_read current_task")
    assert "root" in guest.unprivileged.fails("probe", "vfs_read")
    with stock(guest):
        assert "inside an instruction" in sonde.fails("probe", "-a", "vfs_write", "-a", "vfs_read+1")
    assert kernel_probes(guest) == []


def test_an_offline_kernel(sonde, machines):
    vmlinux = next((machines("arm64-6.1").kernel / "root/usr/lib/debug/boot").iterdir())
    assert sonde("probe", "-k", vmlinux, "-D", "vfs_read count").stdout == "p:probe/vfs_read vfs_read+8 count=%x2:x64\n"
    assert sonde("probe", "-k", vmlinux, "--bootconfig", "-D", "vfs_read count", "-D", "vfs_read%return").stdout == (
        'ftrace.event.kprobes.vfs_read.probes = "vfs_read+8 count=%x2:x64"\n'
        'ftrace.event.kprobes.vfs_read__return.probes = "vfs_read+0%return"\n')
    assert "not the running kernel" in sonde.fails("probe", "-n", "-k", vmlinux, "vfs_read")


def test_a_temporary_probe_falls_back_to_the_kernel(each_guest):
    with stock(each_guest):
        assert hits(each_guest.sonde, READ, "vfs_read count")["vfs_read"].count({"count": 1234}) == 1
        rows = each_guest.sonde.json("trace", "--json", "--latency", "vfs_read count", "--by", "count", "--",
                                     *READ)["rows"]
    assert any(1234 in row.values() for row in rows), rows
    assert kernel_probes(each_guest) == []


@pytest.mark.parametrize("name, level", [("guest", "-O2"), ("arm64_guest", "-O0"), ("arm64_guest", "-O2")])
def test_user_values(request, name, level):
    guest = request.getfixturevalue(name)
    check_values(guest.sonde, guest.build("probe_values.c", level))


def test_copies_markers_and_ifuncs_on_arm64(arm64_guest):
    guest, sonde = arm64_guest, arm64_guest.sonde
    found = counts(sonde, [guest.build("probe_copies.c")], "split", "cloned", "inlined", "unrolled", "lines%return")
    assert list(found.values()) == [1000] * 5
    found = hits(sonde, [guest.build("probe_markers.c", "-idirafter", "/usr/include/x86_64-linux-gnu")],
                 extra=["-e", "sdt_shop:*"])
    assert found["kinds"] == [{"arg1": -5, "arg2": -77, "arg3": 210, "arg4": -7}] and len(found["sale"]) == 9
    library = guest.build("probe_library.c", "-DLIBRARY", "-c", name="library.o")
    found = hits(sonde, [guest.build("probe_library.c", library)], "strlen text=$arg1:string")
    assert found["strlen"].count({"text": "a needle of ours"}) == 100


def test_a_stock_kernels_variables_are_not_guessed(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    lists_variables = guest.sh("grep -c ' init_task$' /proc/kallsyms || true").stdout.strip() != "0"
    with stock(guest):
        for name in "process_counts", "@process_counts":
            assert "per-CPU" in sonde.fails("probe", "-D", f"vfs_read {name}")
        refusal = sonde.fails("probe", "-D", "vfs_read jiffies")
        if not lists_variables:
            assert "CONFIG_KALLSYMS_ALL" in refusal
            return
        assert "jiffies:u64" in refusal
        limit = int(guest.run("cat", "/proc/sys/kernel/pid_max").stdout)
        assert {"pid_max": limit} in hits(sonde, READ, "vfs_read pid_max:s32")["vfs_read"]


def test_a_modules_variable(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    carrier = ["sh", "-c", "ip link set dummy0 up; echo 0 >/sys/class/net/dummy0/carrier"]
    guest.sh("insmod /lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko* numdummies=2")
    try:
        sonde("probe", "-m", "dummy", "loaded=dummy_change_carrier numdummies raw=@numdummies")
        assert fire(guest, carrier, "loaded") == {"loaded": [{"numdummies": 2, "raw": 2}]}
    finally:
        guest.sh("echo >/sys/kernel/tracing/kprobe_events; rmmod dummy")


def test_the_kernels_structs_enums_and_addresses(each_guest):
    guest, sonde = each_guest, each_guest.sonde
    with stock(guest):
        found = traced(sonde, ["--", "sleep", "0.01"], "hrtimer_start_range_ns mode timer->function:symbol",
                       "hrtimer_nanosleep mode")
        assert "mode=HRTIMER_MODE_REL" in found and any(line.endswith(" function=hrtimer_wakeup") for line in found)
        assert any(re.fullmatch(r"f_path=\{mnt=0x\w+, dentry=0x\w+\}", line)
                   for line in traced(sonde, ["--", *READ], "vfs_read file->f_path"))


@pytest.mark.parametrize("name", ["guest", "arm64_guest"])
def test_user_strings_and_indexed_operands(request, name):
    guest = request.getfixturevalue(name)
    check_strings(guest.sonde, guest.build("probe_strings.cc", "-std=c++17", "-static"))
    program = guest.build("probe_operands.c", "-idirafter", "/usr/include/x86_64-linux-gnu")
    assert traced(guest.sonde, [program], "%element arg2")[:2] == ["arg2=-30", "arg2=7"]
