"""`list` and `doctor`."""
import os

import pytest

from support.events import HYBRID, INTEL, attrs_in, csv_counts, mock_sysfs

pytestmark = pytest.mark.needs("events")


def names(sonde, *args, **options):
    return [event["EventName"] for event in sonde.json("list", "--json", *args, **options)]


@pytest.mark.quick
def test_kinds_globs_and_substrings(sonde):
    assert "cycles OR cpu-cycles" in sonde("list", "hw").stdout
    assert "page-faults" in names(sonde, "SW") and "cycles" not in names(sonde, "sw")
    assert names(sonde, "L1-icache-load*", "cs") == ["context-switches", "L1-icache-loads", "L1-icache-load-misses"]
    assert names(sonde, "ignment-faul") == ["alignment-faults"]
    assert "[page faults of any kind]" not in sonde("list", "--no-desc", "sw").stdout
    assert "did you mean 'page-faults'" in sonde.fails("list", "page-fualts")
    assert "sonde-event-tables" in sonde.fails("list", "metric")


@pytest.mark.parametrize("pmus", [None, INTEL, HYBRID], ids=["real", "intel", "hybrid"])
def test_every_listed_name_parses(sonde, tmp_path, pmus):
    env = {**mock_sysfs(tmp_path / "sys", pmus), "LIBPFM_FORCE_PMU": "skl"} if pmus else {}
    # Probes come and go as other tests run, so of the tracepoints only some built-in systems are taken.
    listed = [event for event in sonde.json("list", "--json", env=env) if event["Unit"] != "tracepoint"
              or event["EventName"].startswith(("ftrace:", "sched:", "syscalls:"))]
    words = [event[key] for event in listed for key in ("EventName", "EventAlias", "Encoding")
             if key in event and "?" not in event[key]]
    # The last option fails only once all before it have been parsed, and nothing is opened.
    assert "no_such_event" in sonde.fails("stat", *(f"-e{word}" for word in words), "-eno_such_event", env=env)


def test_encodings_are_those_of_the_names(sonde, tmp_path):
    env = mock_sysfs(tmp_path / "sys", INTEL)
    listed = [event for event in sonde.json("list", "--json", "hw", "cache", "stap", env=env)]

    def numbers(key):
        text = sonde("stat", "-vv", *(f"-e{event[key]}" for event in listed), "true", env=env, status=None).stderr
        return [(attr.get("type"), attr.get("config")) for attr in attrs_in(text)]

    assert len(listed) == 10 + 32 + 52 == len(numbers("EventName"))
    assert numbers("EventName") == numbers("Encoding")


def test_pmus_show_their_parameters_and_units(sonde, tmp_path):
    env = mock_sysfs(tmp_path / "sys", INTEL)
    text = sonde("list", "pmu", "--unit", "split", env=env).stdout
    assert "[event=0..0xfff]" in text and "call-graph=MODE" in text and "imc" not in text
    [event] = sonde.json("list", "--json", "uncore_imc_1/cas*", env=env)
    assert (event["ScaleUnit"], event["Available"]) == ("6.103515625e-05MiB", False)


@pytest.mark.needs("tracefs")
def test_tracepoints_are_perfs(sonde, perf):
    theirs = [name for name in perf("list", "--raw-dump", "tracepoint").stdout.split() if name.startswith("sched:")]
    assert sonde("list", "--raw-dump", "sched:*").stdout.split() == sorted(theirs)


def test_markers_of_a_file_and_of_the_cache(sonde, run):
    library = os.path.realpath(run("g++", "-print-file-name=libstdc++.so.6").stdout.strip())
    expected = ["sdt_libstdcxx:catch", "sdt_libstdcxx:rethrow", "sdt_libstdcxx:throw"]
    assert sorted(names(sonde, "sdt", "-x", library)) == expected
    assert names(sonde, "sdt") == []
    sonde("buildid-cache", "--add", library)
    assert sorted(names(sonde, "sdt_lib*")) == expected


def test_marks_agree_with_what_opens(unprivileged):
    listed = unprivileged.json("list", "--json", "hw", "sw")
    counts = csv_counts(unprivileged("stat", "-x,", *(f"-e{event['EventName']}" for event in listed), "true").stderr)
    assert [event.get("Reason") for event in listed] == \
        [row.value[1:-1] if row.value in ("<not supported>", "<not permitted>") else None for row in counts.values()]


def test_doctor_gives_a_remedy_for_each_gap(sonde, unprivileged):
    for tool in (sonde, unprivileged):
        findings = {finding["topic"]: finding for finding in tool.json("doctor", "--json")}
        assert all(finding["ok"] != ("remedy" in finding) for finding in findings.values())
        assert {"hardware PMU", "tracefs", "kprobes", "uprobes", "locked memory"} < set(findings)
        counts = csv_counts(tool("stat", "-x,", "-e", "cs,cycles:u", "true").stderr)
        assert findings["kernel"]["ok"] == (counts["cs"].value != "<not permitted>")
        assert findings["hardware PMU"]["ok"] == (counts["cycles:u"].value != "<not supported>")
    assert not findings["uprobes"]["ok"] or os.geteuid()


def test_a_seccomp_filter_is_named(sonde, run, build):
    blocked = build("without_perf_events.c")
    assert "seccomp" in run.fails(blocked, sonde.path, "stat", "true")
    assert "seccomp" in run(blocked, sonde.path, "doctor", status=1).stdout
