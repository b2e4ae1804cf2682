"""Each command on Linux 5.10, which gives no build-ids and counts eBPF as locked memory."""
import re

from support.recorder import folded, weight
from support.tracing import hits, rows


def build_id(run, program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


def test_stacks_and_build_ids_of_a_program_that_is_overwritten(guest_5_10, run):
    """The second build has the first one's path and inode."""
    guest = guest_5_10
    old, new = guest.build("puppet.c"), guest.build("puppet.c", "-O1", name="rebuilt")
    guest.sh("""
        cp $1 app
        sonde record -g -e page-faults:u -c 1 -o perf.data -- sh -c '
            ./app first 30
            until sonde buildid-list 2>/dev/null | grep -q "^[0-9a-f].*/app"; do sleep 0.2; done
            cat $0 >app
            ./app second 20' $2
        rm app""", old, new)
    listed = guest.sonde("buildid-list").stdout
    assert set(re.findall(r"(\w+) .*/app$", listed, re.M)) == {build_id(run, old), build_id(run, new)}
    stacks = folded(guest.sonde)
    assert (weight(stacks, "main", "obey", "first"), weight(stacks, "main", "obey", "second")) == (30, 20)


def test_wall_time(guest_5_10):
    guest_5_10.sonde("record", "--wall", "-F", 50, guest_5_10.build("puppet.c"), "nap", 300)
    assert weight(folded(guest_5_10.sonde), "[blocked]") > 0.29e9


def test_probes_are_counted_and_timed(guest_5_10):
    guest, program = guest_5_10, guest_5_10.build("puppet.c")
    guest.sonde("probe", "-x", program, "test:first=first")
    assert guest.sonde("stat", "-x,", "-e", "test:first", program, "first", 1, "first", 1).stderr.startswith("2,")
    assert [row["count"] for row in rows(guest.sonde, "--latency", "second", "--", program, "second", 1)] == [1]


def test_paths_are_copied_within_little_locked_memory(guest_5_10):
    assert guest_5_10.sh("ulimit -l").stdout == "64\n"
    found = hits(guest_5_10.sonde, "-e", "openat", "--failure", guest_5_10.build("file_calls.c", "-static"), status=7)
    assert len(found) == 104 and found[-1]["filename"] == "missing-in-child"


def test_top_and_doctor(guest_5_10):
    assert "[kernel.kallsyms]" in guest_5_10.sonde("top", "--stdio", "-d", 1, "--duration", 0.5, "-F", 50).stdout
    assert re.search(r"deep stacks .*came with Linux 5\.17", guest_5_10.sh("sonde doctor || true").stdout)
