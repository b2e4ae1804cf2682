"""What grows with the number of CPUs."""
import re

from support.recorder import EVERY_FAULT, folded, weight


def test_start_up_waits_for_no_grace_period_of_each_cpu(wide_guest):
    waits = wide_guest.sh("""
        cd /sys/kernel/tracing
        echo p:waits synchronize_rcu >kprobe_events
        echo 1 >events/kprobes/waits/enable
        sonde record -g -e cpu-clock -F 10 -o /tmp/waits.data true & wait $!
        echo 0 >events/kprobes/waits/enable
        grep -c "sonde-$! " trace || true
        grep -c "sonde-" trace
        echo >trace""").stdout.split()
    by_main_thread, by_all_threads = map(int, waits)
    assert by_main_thread < 8 and by_all_threads >= 16


def test_unprivileged_stacks_with_the_locked_memory_of_128_cpus(wide_guest):
    """The usual limit of 8 MB gives each of 128 CPUs what 1 MB gives each of 16."""
    limited = wide_guest.unprivileged.other("sh")
    errors = limited("-c", 'ulimit -l 1024; exec "$@"', "sh", wide_guest.sonde.path, "record", "-g", "-v", *EVERY_FAULT,
                     wide_guest.build("puppet.c", "-static"), "threads", 16, "each", 20).stderr
    assert "ring holds 512 KB" in errors and "tasks and mappings" not in errors
    lost = re.search(r"(\d+) samples \(.*\) were lost", errors)
    assert 0 <= 320 - weight(folded(wide_guest.sonde), "second") <= (int(lost.group(1)) if lost else 0)
