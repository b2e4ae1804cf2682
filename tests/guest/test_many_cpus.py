"""What grows with the number of CPUs."""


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
