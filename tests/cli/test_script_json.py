"""`script --json` against script's own text, and `data convert --to-json` against perf's."""
import json
import random
import re
from pathlib import Path

import pytest

from support import perfdata as pd


def objects(sonde, *arguments, **more):
    return [json.loads(line) for line in sonde("script", "--json", *arguments, **more).stdout.split("\n")[:-1]]


def converted(tool, path, *options, **more):
    tool("data", "convert", "-f", "-i", path, "--to-json", "out.json", *options, **more)
    return Path("out.json").read_text()


@pytest.fixture
def varied():
    return pd.varied_recording().write("perf.data")


@pytest.mark.quick
def test_the_default_members(sonde, varied):
    first, _, cut, hit = objects(sonde)
    assert first == {"comm": "app", "pid": 100, "tid": 100, "cpu": 0, "time": 4000, "period": 7, "event": "cpu-clock",
                     "stack": [{"ip": "0x400010", "sym": None, "dso": "/bin/app"},
                               {"ip": "0x500200", "sym": None, "dso": "/lib/other.so"}]}
    assert cut["stack"][-1] == {"sym": "[cut: binary not found]", "dso": None}
    assert hit == {"comm": "app", "pid": 101, "tid": 101, "cpu": 0, "time": 7000, "event": "app:step",
                   "trace": {"count": -3, "name": "abc"}}


def test_fields_and_filters_choose(sonde, varied):
    assert objects(sonde, "-F", "tid,time", "--reltime", "--pid", "101") == [
        {"tid": 101, "time": 0}, {"tid": 101, "time": 2000}]
    assert objects(sonde, "-F", "dso", "--time", "0.000004,0.0000045") == [
        {"stack": [{"dso": "/bin/app"}, {"dso": "/lib/other.so"}]}]
    assert objects(sonde, "-F", "ip,misc", "-G", "--cpu", "1") == [
        {"misc": "K", "stack": [{"ip": "0xffffffff80000010"}]}]
    assert objects(sonde, "-Fsw:", "-Ftrace:", "-Fhw:addr,weight,uregs,brstackoff,dso", "--max-stack=1") == [{
        "addr": "0x1234", "weight": 5, "stack": [{"dso": "/bin/app"}],
        "uregs": {"BP": "0x7000", "SP": "0x7000", "IP": "0x400030"},
        "brstack": [{"from": {"ip": "0x400010", "dso": "/bin/app", "dsoff": 16},
                     "to": {"ip": "0x500010", "dso": "/lib/other.so", "dsoff": 16}, "cycles": 0}]}]
    assert "--header" in sonde.fails("script", "--json", "--header")


@pytest.mark.parametrize("fields", ["comm,cgroup", "tid,addr,weight,cgroup,ip"])
def test_cgroups_are_named_as_perf_names_them(sonde, perf_new, fields):
    sampled = pd.IP | pd.TID | pd.TIME | pd.ADDR | pd.WEIGHT | pd.CGROUP
    rec = pd.Recording(pd.Event("cpu-clock", pd.SOFTWARE, 0, sampled))
    rec.comm(100, "app")
    paths = {7: "/", 8: "/system.slice/web.service", 9: None}
    for time, (cgroup, path) in enumerate(paths.items(), 1):
        if path:
            rec.sideband(19, rec.pack("Q", cgroup) + pd.padded(path), 100, time=time)
        rec.sample(100, 0x1000, time=time, cgroup=cgroup)
    rec.write("perf.data")
    assert sonde("script", "-F", fields).stdout == perf_new("script", "-F", fields).stdout
    assert [each["cgroup"] for each in objects(sonde, "-F", fields)] == list(paths.values())


def test_cgroups_must_have_been_recorded(sonde, varied):
    assert "record with --all-cgroups" in sonde.fails("script", "-F", "+cgroup")


def test_memory_accesses(sonde):
    fields = pd.IP | pd.TID | pd.ADDR | pd.WEIGHT_STRUCT | pd.DATA_SRC | pd.PHYS_ADDR | pd.DATA_PAGE_SIZE
    rec = pd.Recording(pd.Event("loads", 4, 0x1cd, fields))
    rec.sample(5, 1, addr=2, weight=3 | 4 << 32, data_src=0x142, phys_addr=5, page_size=4096)
    rec.write("perf.data")
    sample, = objects(sonde, "-F", "-ip,-sym,-dso,-comm,-pid,-tid,-period,-event")
    source = sample.pop("data_src")
    assert sample == {"addr": "0x2", "weight": 3, "ins_lat": 4, "retire_lat": 0, "phys_addr": "0x5",
                      "data_page_size": 4096}
    assert (source["bits"], source["op"], source["level"]) == ("0x142", "LOAD", "L1 hit")


def test_tracepoint_fields_keep_their_types(sonde):
    rec = pd.Recording(pd.Event("app:step", pd.TRACEPOINT, 7, pd.TID | pd.RAW, fields=[
        ("u64 big", 8, 8, 0), ("void * at", 8, 8, 0), ("s16 pair[2]", 16, 4, 1), ("char comm[4]", 20, 4, 0),
        ("int missing", 64, 4, 1)]))
    rec.sample(5, 0, raw=rec.pack("8xQhh4s", 2**64 - 2, -1, 2, b"full"))
    rec.write("perf.data")
    assert objects(sonde, "-F", "trace") == [{"trace": {
        "big": 2**64 - 2, "at": "0xfffffffffffffffe", "pair": [-1, 2], "comm": "full", "missing": None}}]
    sample, = json.loads(converted(sonde, "perf.data"))["samples"]
    assert (sample["comm"], sample["field.comm"]) == (":5", "full")


def test_other_records(sonde, varied):
    shown = objects(sonde, "-F", "tid,time", *(f"--show-{kind}-events" for kind in ("task", "mmap", "switch", "round")))
    assert [each.get("record") for each in shown] == [
        "MMAP2", "COMM", "MMAP2", "MMAP2", "FORK", None, None, "FINISHED_ROUND", None, None, "FINISHED_ROUND",
        "SWITCH", "SWITCH", "EXIT"]
    assert shown[1] == {"record": "COMM", "tid": 100, "time": 1000, "name": "app", "exec": True}
    assert shown[3] == {"record": "MMAP2", "tid": 100, "time": 2000, "start": "0x500000", "size": 4096, "offset": "0x0",
                        "prot": "r-xp", "build_id": "01" * 20, "path": "/lib/other.so"}
    assert shown[4] == {"record": "FORK", "tid": 101, "time": 3000, "ppid": 100, "ptid": 100}
    assert shown[-3] == {"record": "SWITCH", "tid": 100, "time": 8000, "out": True, "preempted": True}


def test_stacks_say_what_the_text_says(sonde, build, recording):
    data = recording("-e", "cpu-clock:u", "-g", "--", build("layers.c"), 40)
    options = ["-i", data, "-S", "hot_static", "-F", "ip,sym,symoff,dso,srcline", "--stop-bt", "main"]
    text = "".join("\n" + "".join(
        f"\t{frame['ip'][2:]:>16} {frame['sym']}+{frame['symoff']:#x}" + f" ({frame['dso']})" * ("inlined" not in frame)
        + f"\n  {frame['file']}:{frame['line']}" + " (inlined)" * ("inlined" in frame) + "\n"
        for frame in sample["stack"]) + "\n" for sample in objects(sonde, *options))
    assert "inner_inline" in text and text == sonde("script", *options).stdout


def test_any_bytes_in_a_name_give_valid_json(sonde):
    generator = random.Random(1)
    rec = pd.Recording(pd.Event('a"\\\n'), pd.Event(
        "app:step", pd.TRACEPOINT, 7, pd.Event().sample_type | pd.RAW, fields=[("char text[12]", 8, 12, 0)]),
        cmdline=[b'\xff"\x01'])
    for pid in range(1, 300):
        name = bytes(generator.choice(b'"\\/<!\n\x7f\x80\xa0\xc2\xe2\xed\xf4\xffa') for _ in range(12))
        rec.comm(pid, name if pid > 1 else 'é"\t')
        rec.mmap(pid, 0, 4096, b"/" + name)
        rec.sample(pid, 1, time=pid, event=pid % 2, raw=bytes(8) + name)
    rec.write("perf.data")
    samples = [each for each in objects(sonde, "--show-task-events", "--show-mmap-events") if "record" not in each]
    assert (len(samples), samples[0]["comm"], samples[1]["event"]) == (299, 'é"\t', 'a"\\\n')
    assert [each["comm"] for each in json.loads(converted(sonde, "perf.data"))["samples"]] == [
        each["comm"] for each in samples]


@pytest.mark.parametrize("clock", [[], ["-k", "monotonic"]], ids=" ".join)
def test_the_same_document_as_perf(sonde, perf_new, build, recording, clock):
    data = recording("-e", "cpu-clock:u", "-g", "--sample-cpu", *clock, "--",
                     build("layers.c", "-fno-omit-frame-pointer"), 10, tool=perf_new)

    def own_code(tool):
        """The two choose different aliases in the C library."""
        text = re.sub(r'("ip": "0x7[0-9a-f]{11}"),\n.*\n.*', r"\1", converted(tool, data))
        headers, *samples = text.split("\n\t\t{\n")
        return headers, len(samples), [each for each in samples if re.search(r"\[\n.*\n.*\n.*hot_static", each)]
    assert own_code(sonde)[2]
    assert own_code(sonde) == own_code(perf_new)


@pytest.mark.parametrize("options", [[], ["--time", "0.0000055,"], ["--time", "5,6"]], ids=" ".join)
def test_the_same_samples_as_perf(sonde, perf_new, options):
    rec = pd.varied_recording()
    del rec.records[6:9]  # a sample in the kernel, which perf names after its own machine, and a stack dump
    point = rec.events[2]
    point.fields += [("unsigned long " + name, 8, 8, 0) for name in ("padded", "bare", "unprinted")]
    point.fields += [("void * at", 8, 8, 0), ("u16 pair[2]", 8, 4, 0)]
    point.print_format = '"%d 0x%016lx %lx", REC->count, REC->padded, REC->bare'
    ours, theirs = (converted(tool, rec.write("perf.data"), *options) for tool in (sonde, perf_new))
    assert ours.partition('"samples"')[1:] == theirs.partition('"samples"')[1:]
    assert json.loads(ours)["headers"]["cmdline"] == ["perf", "record"]


@pytest.mark.threads
def test_workers_write_one_document(sonde):
    rec = pd.Recording()
    for time in range(1, 20000):
        rec.sample(5, time, time=time, callchain=[pd.USER, time, 7])
    samples = json.loads(converted(sonde, rec.write("perf.data"), "--time", "0.000009,",
                                   env={"SONDE_THREADS": "4"}))["samples"]
    assert [(each["timestamp"], each["callchain"][0]["ip"]) for each in samples] == [
        (time, hex(time)) for time in range(9000, 20000)]


def test_convert_harms_no_file(sonde, varied):
    Path("old.json").write_text("mine")
    assert "--force" in sonde.fails("data", "convert", "--to-json", "old.json")
    assert "missing" in sonde.fails("data", "convert", "-f", "-i", "missing", "--to-json", "old.json")
    assert Path("old.json").read_text() == "mine"
    sonde.fails("data", "convert", "-f", "--to-json", varied)
    assert len(sonde.json("data", "convert", "--to-json", "-")["samples"]) == 4
    assert "--to-json" in sonde.fails("data", "convert") and "convert" in sonde.fails("data")
