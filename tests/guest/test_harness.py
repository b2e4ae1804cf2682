"""The guests offer what the other guest tests rely on."""


def test_x86_guest_runs_sonde_and_has_kprobes_and_debug_files(each_x86_guest, sonde):
    guest = each_x86_guest
    assert guest.sonde("--version").stdout == sonde("--version").stdout
    assert guest.run("uname", "-r").stdout.strip() == guest.release
    guest.sh("""
        echo p:opened do_sys_openat2 >/sys/kernel/tracing/kprobe_events
        test -e /sys/kernel/tracing/events/kprobes/opened/id
        test -s /usr/lib/debug/boot/vmlinux-$(uname -r)
        insmod /lib/modules/$(uname -r)/kernel/drivers/net/dummy.ko*
        rmmod dummy
    """)


def test_files_users_and_statuses_cross_the_boundary(guest, tmp_path):
    data = bytes(range(256)) * 1000
    (tmp_path / "in put").write_bytes(data)
    guest.run("cp", tmp_path / "in put", "copy")
    assert guest.get("copy").read_bytes() == data
    assert guest.unprivileged.other("id")("-u").stdout == "1000\n"
    assert guest.sh("cat >&2; exit 3", input="text", status=3).stderr == "text"


def test_arm64_guest_runs_sonde_and_has_a_pmu(arm64_guest, sonde):
    assert arm64_guest.sonde("--version").stdout == sonde("--version").stdout
    count = arm64_guest.perf("stat", "-x,", "-e", "instructions", "true").stderr.split(",")[0]
    assert int(count) > 10_000
