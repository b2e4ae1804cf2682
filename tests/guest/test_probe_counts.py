"""An inlined call whose code gcc has repeated is hit once on every path, in the kernel and in modules."""
from support.probes import counts


def test_repeated_copies_in_the_kernel_and_a_module(each_x86_guest):
    guest = each_x86_guest
    program = guest.build("probe_kernel_copies.c")
    guest.sh("grep -q ^tun /proc/modules || insmod /lib/modules/$(uname -r)/kernel/drivers/net/tun.ko*")
    try:
        guest.sonde("probe", "set_user")
        guest.sonde("probe", "-m", "tun", "-a", "tun_get", "-a", "rcu_read_lock", "-a", "rcu_read_unlock")
        events = "probe:set_user,probe:tun_get,probe:rcu_read_lock,probe:rcu_read_unlock"
        assert counts(guest.sonde, [program], extra=["-e", events]) == {
            "set_user": 12, "tun_get": 5, "rcu_read_lock": 5, "rcu_read_unlock": 5}
    finally:
        guest.sh("echo >/sys/kernel/tracing/kprobe_events; rmmod tun")
