"""`mem`, `c2c`, and the keys and fields of memory accesses."""
import random
import re
import struct
from collections import Counter
from pathlib import Path

import pytest

from support.memory import (CODE, HEAP, HIT, L1, LOAD, LOCAL_HITM, RAM, STORE, accesses, assert_same_c2c_figures,
                            c2c_tables, random_accesses)
from support.perfdata import Recording
from support.simulated import write_tree

CORPUS = ["low-latency-lob/c2c_seqlock.data", "perf_data_converter/perf.data.weight_struct"]
KEYS = ["mem", "snoop,tlb", "locked,blocked", "local_weight,weight", "local_ins_lat,ins_lat",
        "local_p_stage_cyc,p_stage_cyc"]
PLACE_KEYS = ["symbol_daddr,dso_daddr", "dcacheline", "phys_daddr", "data_page_size"]


def rows(tool, path, keys, *options):
    text = tool("report", "-f", "--stdio", "-g", "none", "-q", "-t", ";", "-n", "--show-total-period", "-s", keys,
                "-i", path, *options).stdout
    return [[cell.strip() for cell in line.split(";")] for line in text.splitlines() if line.strip()]


def sums(tool, path, keys):
    """Samples and weight by the keys' text, since different encodings can read the same."""
    samples, weights = Counter(), Counter()
    for _, count, weight, *cells in rows(tool, path, keys, "--mem-mode"):
        key = tuple(cells[:keys.count(",") + 1])  # perf adds a column to some
        samples[key] += int(count)
        weights[key] += int(weight)
    assert samples
    return samples, weights


def accesses_in(programs, address, code=CODE):
    """One HITM in a process of each program, which is not position-independent."""
    rec = accesses(pids=())
    for pid, program in enumerate(programs, 1):
        rec.mmap(pid, CODE, 0x10000, str(program), time=2)
        rec.sample(pid, code, time=10, addr=address, data_src=LOCAL_HITM)
    return rec


@pytest.fixture(params=[1, 2, 3, *CORPUS])
def sampled(request, tmp_path):
    if request.param in CORPUS:
        return request.getfixturevalue("corpus") / request.param
    random_accesses(3000, request.param).write(tmp_path / "random.data")
    return tmp_path / "random.data"


def test_keys_have_perfs_figures(sonde, perf_new, sampled):
    for keys in KEYS + PLACE_KEYS * (sampled.name == "random.data"):
        assert sums(sonde, sampled, keys) == sums(perf_new, sampled, keys), keys


def test_script_decodes_any_source_as_perf_does(sonde, perf_new):
    rng, rec = random.Random(1), accesses()
    for number in range(2000):  # perf cuts long descriptions short, and has no names for the last distances
        source = rng.getrandbits(45) & rng.getrandbits(45) & rng.getrandbits(45)
        rec.sample(1, CODE, time=10 + number, data_src=source)
    rec.write("perf.data")
    ours, theirs = (tool("script", "-i", "perf.data", "-F", "data_src").stdout.splitlines()
                    for tool in (sonde, perf_new))
    assert len(ours) == len(theirs) == 2000
    for our, their in zip(ours, theirs):
        assert our.rstrip() == their.rstrip() or (len(their) > 95 and our.startswith(their.rstrip()))


@pytest.mark.parametrize("display", ["tot", "lcl", "peer"])
def test_c2c_has_perfs_figures(sonde, perf_new, sampled, display):
    ours, theirs = (tool("c2c", "report", "-f", "--stdio", "-d", display, "-i", sampled).stdout
                    for tool in (sonde, perf_new))
    if sampled.name != "random.data":  # perf 7.2 takes the end of a recorded kernel's image from the running one
        ours, theirs = (re.sub(r"(No Page Map Rejects +: +)\d+", r"\g<1>0", text) for text in (ours, theirs))
    assert_same_c2c_figures(ours, theirs)


@pytest.mark.quick
def test_a_memory_report_weighs_latency_and_a_plain_one_the_period(sonde):
    rec = accesses()
    for source, weight in [(LOAD | RAM | HIT, 179), (LOAD | L1 | HIT, 10), (LOAD | L1 | HIT, 10), (STORE, 0)]:
        rec.sample(1, CODE, time=10, period=5, addr=HEAP, data_src=source, weight=weight)
    rec.write("perf.data")
    assert rows(sonde, "perf.data", "mem,weight", "--mem-mode") == [
        ["89.50%", "1", "179", "Local RAM hit", "179"], ["10.00%", "2", "20", "L1 hit", "20"],
        ["0.50%", "1", "1", "N/A", "0"]]
    assert rows(sonde, "perf.data", "mem")[0] == ["50.00%", "2", "10", "L1 hit"]
    assert "# Total weight : 200" in sonde("mem", "report", "-i", "perf.data").stdout


@pytest.mark.quick
def test_a_line_is_one_across_processes_only_if_its_memory_is_shared(sonde):
    rec = accesses(pids=(1, 2))
    for pid, start in (1, 0x70000000), (2, 0x78000000):
        rec.mmap(pid, start, 0x1000, "/dev/shm/ring", time=3, prot=3)
        rec.records[-1] = rec.records[-1].replace(struct.pack("II", 3, 2), struct.pack("II", 3, 1))  # MAP_SHARED
        for address in start + 64 + 8 * pid, HEAP:
            rec.sample(pid, CODE, time=10, addr=address, data_src=LOCAL_HITM)
    rec.write("perf.data")
    lines, _ = c2c_tables(sonde("c2c", "report", "-i", "perf.data").stdout)
    assert [(row[1], row[3], row[-1]) for row in lines] == [
        ("0x70000040", "2", "ring"), ("0x10000000", "1", "anon"), ("0x10000000", "1", "anon")]


@pytest.mark.quick
def test_pairs_of_lines_and_threads(sonde):
    rec = accesses()
    for tid, offset in (1, 0), (2, 0), (2, 72):
        rec.sample(1, CODE, tid=tid, time=10, addr=HEAP + offset, data_src=LOCAL_HITM)
    rec.write("perf.data")
    for options, expected in [([], [["0x0"], ["0x8"]]), (["--double-cl"], [["0x0", "0x48"]]),
                              (["-c", "tid"], [["0x0", "0x0"], ["0x8"]])]:
        _, offsets = c2c_tables(sonde("c2c", "report", "-i", "perf.data", *options).stdout)
        assert [[row[5] for row in line] for line in offsets.values()] == expected


@pytest.mark.quick
@pytest.mark.parametrize("command", ["mem report", "c2c report", "report -s snoop", "report -s dcacheline"])
def test_a_recording_without_accesses_is_refused(sonde, command):
    rec = Recording()
    rec.sample(1, CODE)
    rec.write("perf.data")
    assert re.search("needs data .*record with", sonde.fails(*command.split(), "-i", "perf.data"), re.S)


@pytest.mark.quick
def test_diff_refuses_the_keys(sonde):
    random_accesses(10, seed=1).write("perf.data")
    assert "memory accesses" in sonde.fails("diff", "-s", "weight", "perf.data", "perf.data")


@pytest.mark.parametrize("source, cc, flags", [
    *(("false_sharing.c", "gcc", flags) for flags in ["-O2", "-O0 -gdwarf-4", "-O2 -gsplit-dwarf"]),
    ("member_names.cc", "g++", "-std=c++20"), ("member_names.f90", "gfortran", "-O0")])
def test_c2c_names_the_members(sonde, run, build, simulated, source, cc, flags):
    program = build(source, "-no-pie", *flags.split(), cc=cc)
    members = dict(line.split() for line in run(program, "print").stdout.splitlines())
    for address, name in members.items():
        if cc == "gcc":
            env = simulated("intel-server").with_samples([int(address, 16)])
            # A sample in the exec would get the address before the program is mapped there.
            sonde("c2c", "record", "--all-user", "-F", "1000", "--", program, env=env)
        else:
            accesses_in([program], int(address, 16)).write("perf.data")
        _, offsets = c2c_tables(sonde("c2c", "report", "-i", "perf.data").stdout)
        assert list(offsets) == [hex(int(address, 16) & -64)]
        names = {row[12] for line in offsets.values() for row in line}
        assert len(names) == 1 and names.pop().endswith(name)


def test_a_got_slot_is_not_called_after_its_target(sonde, run, build):
    program = build("false_sharing.c", "-no-pie")
    slot = int(re.search(r"^(\w+) .* pthread_join", run("objdump", "-R", program).stdout, re.M)[1], 16)
    accesses_in([program], slot).write("perf.data")
    assert rows(sonde, "perf.data", "symbol_daddr")[0][3] == f"[.] {slot:#018x}"
    assert "pthread_join" not in sonde("c2c", "report", "-i", "perf.data").stdout


def test_instructions_of_two_programs_at_one_address_stay_apart(sonde, run, build):
    Path("names.c").write_text("int NAME(void) { return 0; }\n")
    programs = [build(Path("names.c").resolve(), "-no-pie", "-nostdlib", f"-DNAME={name}", f"-Wl,-e,{name}", name=name)
                for name in ("one", "two")]
    (code,) = {int(re.search(r"(\w+) T ", run("nm", program).stdout)[1], 16) for program in programs}
    accesses_in(programs, HEAP, code).write("perf.data")
    assert [row[3] for row in rows(sonde, "perf.data", "symbol_iaddr")] == ["[.] one+0x0", "[.] two+0x0"]


@pytest.mark.quick
def test_a_column_of_sums_is_ordered_by_them(sonde):
    random_accesses(300, seed=1).write("perf.data")
    text = sonde("report", "--stdio", "-q", "-F", "weight", "-s", "weight", "-i", "perf.data").stdout
    shown = [int(word) for word in text.split()]
    assert len(shown) > 50 and shown == sorted(shown)


@pytest.mark.quick
def test_report_does_not_take_a_type_for_a_separator(sonde):
    random_accesses(10, seed=1).write("perf.data")
    assert "mem record" in sonde.fails("mem", "report", "-t", "load", "-i", "perf.data")


def test_the_terminal_ui_has_the_keys(sonde, terminal):
    random_accesses(300, seed=1).write("perf.data")
    first = rows(sonde, "perf.data", "mem,dcacheline", "--mem-mode")[0]
    terminal.start(sonde.path, "mem", "report", "-q", "-s", "mem,dcacheline", "-i", Path("perf.data").resolve())
    terminal.wait("Memory access", "Data Cacheline", first[0])
    terminal.selected(first[4])
    terminal.press("q")
    terminal.finish()


def test_ibs_takes_a_latency_where_it_has_the_filter(sonde, simulated):
    machine = simulated("zen5")
    write_tree(machine.env["SYSFS_PATH"] / "bus/event_source/devices/ibs_op",
               {"caps": {"ldlat": 1}, "format": {"ldlat": "config1:0-11"}})
    sonde("mem", "record", "--ldlat", "256", "--", "true", env=machine.with_samples())
    assert {event["config1"] for event in machine.opened()} == {256}
    assert "128 to 2048" in sonde.fails("mem", "record", "--ldlat", "30", "--", "true", env=machine.env)


@pytest.mark.parametrize("model, options, names", [
    ("intel-server", [], ["mem-loads-aux", "mem-loads,ldlat=30", "mem-stores"]),
    ("intel-server", ["-g", "--ldlat", "99", "-t", "load"], ["mem-loads-aux", "mem-loads,ldlat=99"]),
    ("intel-skylake", ["--ldlat", "0", "-t", "load"], ["mem-loads,ldlat=0"]),
    ("intel-skylake", ["-e", "ldlat-stores"], ["mem-stores"]),
    ("intel-hybrid", ["--type", "store"], ["cpu_atom/mem-stores", "cpu_core/mem-stores"]),
    ("zen4", [], ["ibs_op"]),
])
def test_record_takes_the_machines_events(sonde, build, simulated, model, options, names):
    program = build("false_sharing.c")
    sonde("mem", "record", *options, "--", program, env=simulated(model).with_samples([0x1234]))
    events = [name for name in sonde("evlist", "-i", "perf.data").stdout.splitlines() if "dummy" not in name]
    assert len(events) == len(names) and all(any(name in event for event in events) for name in names)
    found = rows(sonde, "perf.data", "symbol_daddr,mem", "--mem-mode")
    assert {row[3] for row in found} == {"[.] 0x0000000000001234"}
    assert "L1 hit" in {row[4] for row in found}


def test_options_may_precede_a_shortened_subcommand(sonde, simulated):
    machine = simulated("intel-skylake")
    sonde("mem", "-t", "store", "rec", "-o", "stores.data", "true", env=machine.with_samples([0x1234]))
    events = sonde("evlist", "-i", "stores.data").stdout
    assert "mem-stores" in events and "mem-loads" not in events
    assert "mem-stores" in sonde("mem", "-i", "stores.data", "rep", "--header-only").stdout


@pytest.mark.parametrize("model, arguments, message", [
    ("apple", "mem record --", "needs Intel's PEBS"), ("neoverse", "c2c record --", "AMD's IBS"),
    ("zen4", "mem record --type load --", "cannot sample only"), ("zen4", "mem record -l 256 --", "leave out --ldlat"),
    ("zen4", "mem record --type lods --", "expected load"), ("zen4", "c2c record -- -g", "before the --"),
    ("zen4", "mem", "expected record or report"),
])
def test_record_says_what_is_missing(sonde, simulated, model, arguments, message):
    assert message in sonde.fails(*arguments.split(), "true", env=simulated(model).env)
