"""The command of the systemd unit, on a whole host. No server listens, so the pieces are read where they wait."""
import collections
import shlex

from support.pyroscope import read_request, unit_arguments

CONTAINER = "0123456789ab" + "c" * 52


def test_each_service_and_container_has_its_own_series(guest):
    program = guest.build("cpu_work.c")
    arguments = unit_arguments(URL="http://127.0.0.1:4040", RUNTIME_DIRECTORY="/root", STATE_DIRECTORY="/root/state")
    guest.sh(f"""
        echo +pids >/sys/fs/cgroup/cgroup.subtree_control  # as systemd does; until then perf_event is not inherited
        env -u HOME sonde {shlex.join(arguments)} &
        until sonde script -i /root/perf.data 2>/dev/null | grep -q cpu-clock; do sleep 0.1; done
        for group in system.slice/shop@1.service system.slice/docker-{CONTAINER}.scope; do
            mkdir -p /sys/fs/cgroup/$group
            sh -c "echo 0 >/sys/fs/cgroup/$group/cgroup.procs; exec {program} spin 500"
        done
        kill $!
        wait $! || [ $? = 143 ]
        cat /root/state/*/*.push >requests
        rmdir /sys/fs/cgroup/system.slice/*/ /sys/fs/cgroup/system.slice
        rm -r /root/state /root/perf.data*""")
    spent = collections.Counter()
    for pushed in read_request(guest.get("requests").read_bytes()):
        labels = tuple(map(pushed.labels.get, ("service_name", "cgroup", "container")))
        for stack, weight in pushed.stacks.items():
            if "before_exec" in stack and "main" in stack:
                spent[labels] += weight
    assert set(spent) == {("shop", "/system.slice/shop@1.service", None), (program.name[:15], None, CONTAINER[:12])}
    assert all(0.25e9 < weight < 1e9 for weight in spent.values())
