"""Event text becomes the right perf_event_attr, or an error that points at the fault."""
import random

import pytest

from support.events import HYBRID, INTEL, attrs_in, csv_counts, mock_sysfs

pytestmark = pytest.mark.needs("events")
SKYLAKE = {"LIBPFM_FORCE_PMU": "skl"}
x86_only = pytest.mark.skipif("__import__('platform').machine() != 'x86_64'", reason="needs libpfm's Intel tables")


@pytest.fixture
def intel(tmp_path):
    return mock_sysfs(tmp_path / "intel", INTEL)


@pytest.fixture
def hybrid(tmp_path):
    return mock_sysfs(tmp_path / "hybrid", HYBRID)


def parse(tool, text, env={}):
    """The attrs are printed before the events are opened, so it does not matter whether they can be."""
    result = tool("stat", "-vv", "-e", text, "true", env=env, status=None)
    attrs = attrs_in(result.stderr)
    assert attrs, result.stderr
    return attrs


def fields(attrs, *keys):
    return [tuple(attr.get(key, 0) for key in keys) for attr in attrs]


SYMBOLIC = """cycles cpu-cycles instructions cache-references cache-misses branches branch-instructions branch-misses
    bus-cycles stalled-cycles-frontend idle-cycles-backend ref-cycles cpu-clock task-clock faults page-faults cs
    context-switches migrations minor-faults major-faults alignment-faults emulation-faults dummy L1-dcache-loads
    L1-dcache-store-misses L1-icache-prefetches l1d-read-miss LLC-misses L2-write dTLB-speculative-read-refs
    iTLB-load-misses branch-loads bpu-miss node-prefetch-misses""".split()


def random_modifiers(rng):
    return "".join(rng.sample("ukhIGHp", rng.randint(0, 3)))


def random_event(rng):
    modifiers = random_modifiers(rng)
    suffix = f":{modifiers}" if modifiers else ""
    kind = rng.randrange(6)
    if kind == 0:
        return f"r{rng.getrandbits(rng.choice([8, 16, 40])):x}{suffix}"
    if kind == 1:
        access = rng.choice(["", ":r", ":w", ":rw", ":x"])
        return f"mem:{rng.getrandbits(30) * 8:#x}{rng.choice(['', '/1', '/8'])}{access}{suffix}"
    if kind == 2:
        widths = {"event": 8, "umask": 8, "edge": 1, "cmask": 8, "ldlat": 16, "config2": 62}
        terms = [f"{name}={rng.choice([str, hex])(rng.getrandbits(widths[name]))}"
                 for name in rng.sample(list(widths), rng.randint(1, 4))]
        return f"cpu/{','.join(terms)}/{modifiers}"
    if kind == 3:
        return f"split/event={rng.getrandbits(12)},odd={rng.getrandbits(7)}/{modifiers}"
    return rng.choice(SYMBOLIC) + suffix


def comparable(attr):
    """perf 6.1 leaves guests out unasked, where perf 7.2 and sonde do not."""
    keys = ["type", "config", "config1", "config2", "bp_type", "exclude_user", "exclude_kernel", "exclude_hv",
            "exclude_idle", "exclude_host", "precise_ip", "pinned", "exclusive"]
    return {key: attr[key] for key in keys if key in attr}


@pytest.mark.unsanitized
@pytest.mark.parametrize("seed", range(3))
def test_generated_events_match_perf(sonde, perf, intel, seed):
    rng = random.Random(seed)
    for text in [random_event(rng) for _ in range(25)]:
        # perf tries variants of an event that fails to open, so only its first attr is the parser's.
        assert comparable(parse(sonde, text, intel)[0]) == comparable(parse(perf, text, intel)[0]), text


@pytest.mark.needs("kernel")
def test_generated_groups_match_perf(sonde, perf):
    rng = random.Random(1)

    def event():
        return (rng.choice(["cs", "faults", "task-clock"]) + ":" + random_modifiers(rng)).rstrip(":")

    def group():
        members = ",".join(event() for _ in range(rng.randint(1, 3)))
        return ("{" + members + "}:" + random_modifiers(rng) + rng.choice(["", "D", "e"])).rstrip(":")

    text = ",".join(rng.choice([event, group])() for _ in range(40))
    assert list(map(comparable, parse(sonde, text))) == list(map(comparable, parse(perf, text)))


@pytest.mark.quick
def test_a_quoted_name_and_pmu_terms(sonde, intel):
    name = "OFFCORE_RESPONSE:request=DEMAND_RFO:response=L3_HIT.SNOOP_HITM,a/b"
    for quote in ("'", '"', "\\'"):
        [attr] = parse(sonde, f"cpu/name={quote}{name}{quote},period=0x3567e0,event=0x3c,cmask=0x1/Duk", intel)
        assert fields([attr], "name", "type", "config", "pinned", "exclude_hv") == [(name, 4, 0x100003c, 1, 1)]
    assert name in csv_counts(sonde("stat", "-x,", "-e", f"faults/name='{name}'/", "true").stderr)


@pytest.mark.parametrize("text, config, config1, config2", [
    ("split/event=0x28f/", 0x20000008f, 0, 0),
    ("split/odd=0x7f/", 0, 0, 1 << 44 | 0x7c2),
    ("cpu/mem-loads/", 0x1cd, 3, 0),
    ("cpu/ldlat=64,mem-loads/", 0x1cd, 64, 0),
    ("mem-loads/ldlat=64/u", 0x1cd, 64, 0),
    ("cpu/event=mem-loads/", 0x1cd, 3, 0),
    ("cpu/event=0x3c,inv,config=0x100/", 0x80013c, 0, 0),
    ("cpu/r0x1a8/", 0x1a8, 0, 0),
    ("split/by_slot,slot=7/", 5, 7, 0),
    ("faults/config=5,config1=6,config2=7/", 5, 6, 7),
    (" CPU/ Event = 0x3C , UMASK=1 /\r\n", 0x13c, 0, 0),
])
def test_pmu_encodings(sonde, intel, text, config, config1, config2):
    assert fields(parse(sonde, text, intel), "config", "config1", "config2") == [(config, config1, config2)]


@pytest.mark.parametrize("text", ["imc/cas_count_read/", "uncore_imc/cas_count_read/", "*imc*/cas_count_read/",
                                  "cas_count_read"])
def test_a_pmu_name_matches_every_instance(sonde, intel, text):
    attrs = parse(sonde, f"{text},dummy", intel)[:-1]
    assert fields(attrs, "name", "type", "config") == [("uncore_imc_0/cas_count_read/", 9002, 0x304),
                                                       ("uncore_imc_1/cas_count_read/", 9003, 0x304)]


def test_hybrid_events_and_groups_are_made_for_each_kind_of_core(sonde, hybrid):
    core, atom = 4 << 32, 9005 << 32
    assert fields(parse(sonde, "{cycles:u,LLC-loads,faults},r3c,slots,cpu_atom/instructions/", hybrid),
                  "name", "type", "config") == [
        ("cpu_core/cycles/u", 0, core), ("cpu_core/LLC-loads/", 3, core | 2), ("faults", 1, 2),
        ("cpu_atom/cycles/u", 0, atom), ("cpu_atom/LLC-loads/", 3, atom | 2), ("faults", 1, 2),
        ("cpu_core/r3c/", 4, 0x3c), ("cpu_atom/r3c/", 9005, 0x3c), ("slots", 4, 0x400),
        ("cpu_atom/instructions/", 0, atom | 1)]


def test_a_group_across_pmus_is_split_with_a_notice(sonde, hybrid):
    def stderr(text):
        return sonde("stat", "-e", text, "true", env=hybrid).stderr

    assert "spans PMUs" in stderr("{cpu_core/cycles/,cpu_atom/cycles/}")
    assert "spans PMUs" not in stderr("{cycles,instructions,faults}")


def test_every_probe_point_has_its_number(sonde, intel):
    hardware = "cpu_cycles instructions cache_references cache_misses branch_instructions branch_misses bus_cycles"
    software = ("cpu_clock task_clock page_faults context_switches cpu_migrations page_faults_min page_faults_maj "
                "alignment_faults emulation_faults")
    expected = [(f"perf.{family}.{name}", kind, config)
                for kind, (family, names) in enumerate([("hw", hardware), ("sw", software)])
                for config, name in enumerate(names.split())]
    expected += [(f"perf.hw_cache.{cache}.{access}.{result}", 3, c | a << 8 | r << 16)
                 for c, cache in enumerate("l1d l1i ll dtlb itlb bpu".split())
                 for a, access in enumerate(["read", "write", "prefetch"])
                 for r, result in enumerate(["access", "miss"])]
    expected += [("perf.type(1).config(0x2).sample(10)", 1, 2), ('perf.sw.page_faults.counter("a,b/c")', 1, 2)]
    assert fields(parse(sonde, ",".join(name for name, _, _ in expected), intel), "name", "type", "config") == expected


@pytest.mark.needs("kernel")
def test_probe_point_wildcards(sonde):
    def names(text):
        return [attr["name"] for attr in parse(sonde, text)]

    assert len(names("perf.sw.*")) == 9
    assert names("perf.*.page_faults_m*.hz(9)") == ["perf.sw.page_faults_min.hz(9)", "perf.sw.page_faults_maj.hz(9)"]
    assert names("perf.**clock") == ["perf.sw.cpu_clock", "perf.sw.task_clock"]
    assert "'**'" in sonde.fails("stat", "-e", "perf.*clock", "true")
    result = sonde("stat", "-x,", "-e", "perf.hw_cache.**", "-e", "faults", "true")
    dropped = [word for line in result.stderr.splitlines() if "dropped" in line for word in line.split()]
    assert len(set(csv_counts(result.stderr)) | {word for word in dropped if word.startswith("perf.")}) == 37


def test_optional_points_are_dropped_and_never_swapped(sonde):
    result = sonde("stat", "-x,", "-e", "perf.type(9001).config(1)?,perf.sw.nothing?,perf.sw.page_faults?", "true")
    assert [name.split(":")[0] for name in csv_counts(result.stderr)] == ["perf.sw.page_faults"]
    assert "perf.type(9001).config(1)" in result.stderr and "perf.sw.nothing" in result.stderr
    assert "no event is left" in sonde.fails("stat", "-e", "perf.type(9001).config(1)?", "true")


@pytest.mark.needs("tracefs")
def test_tracepoint_globs_and_terms(sonde, perf):
    text = "sched:sched_wakeup*,sched:sched_switch:k"
    assert sorted(fields(parse(sonde, text), "config", "exclude_user")) == \
        sorted(fields(parse(perf, text), "config", "exclude_user"))
    assert parse(sonde, "SCHED:Sched_Switch")[0]["name"] == "sched:sched_switch"
    assert parse(sonde, "sched:sched_switch/period=3,name=x/")[0]["name"] == "x"
    assert "did you mean 'sched:sched_switch'" in sonde.fails("stat", "-e", "sched:sched_swich", "true")
    assert "did you mean 'sched:sched_switch'" in sonde.fails("stat", "-e", "sched_switch", "true")


@x86_only
def test_vendor_names(sonde, intel):
    text = "inst_retired.any_p,BR_MISP_RETIRED:ALL_BRANCHES:upp,UOPS_ISSUED:ANY:c=1:i,skl::L1D:REPLACEMENT/name=x/k"
    assert fields(parse(sonde, text, {**intel, **SKYLAKE}), "type", "config", "exclude_kernel", "precise_ip") == [
        (4, 0xc0, 0, 0), (4, 0xc5, 1, 2), (4, 0x180010e, 0, 0), (4, 0x151, 0, 0)]
    assert "ANY_P" in sonde.fails("stat", "-e", "inst_retired.any_q", "true", env=SKYLAKE)
    assert "INST_RETIRED:ANY_P" in sonde.fails("stat", "-e", "inst_retird.any_p", "true", env=SKYLAKE)


@pytest.mark.parametrize("text, caret, message", [
    ("cs,cyclse:u", 3, "did you mean 'cycles'"),
    ("L1-dcache-load-mises", 0, "did you mean 'L1-dcache-load-misses'"),
    ("iTLB-stores", 0, "unknown event"),
    ("cs:uz", 4, "ukhIGHpPSDWe"),
    ("cs:b", 3, "perf's modifier 'b'"),
    ("cycles:pppp", 7, "three times"),
    ("cpu/event=0x100/", 4, "at most 0xff"),
    ("split/event=0x1000/", 6, "at most 0xfff"),
    ("cpu/evnt=1/", 4, "did you mean 'event'"),
    ("cpu/event=1", 11, "'/'"),
    ("cpu/mem-loads,cache-misses/", 14, "two events"),
    ("splt/event=1/", 0, "did you mean 'split'"),
    ("split/by_slot/", 6, "slot=N"),
    ("cs/period=0/", 3, "from 1"),
    ("cs/period/", 3, "period=N"),
    ("cs/call-graph=dwraf/", 3, "did you mean 'dwarf'"),
    ("cs/stack-size=70000/", 3, "65528"),
    ("cs/branch_type=any_cal/", 3, "did you mean 'any_call'"),
    ("cs/aux-output/", 3, "does not have perf's event parameter"),
    ("cs,intel_pt//u", 3, "does not record hardware traces"),
    ("arm_spe_0/load_filter=1/", 0, "the nearest is: "),
    ("cs/name='a/", 8, "quote"),
    ("{cs,faults", 10, "'}'"),
    ("{cs,{faults}}", 4, "do not nest"),
    ("{cs,faults:D}", 0, "leader"),
    ("cs,,faults", 3, "an event"),
    ("cs faults", 3, "','"),
    ("", 0, "an event"),
    ("mem:0x10:wx", 9, "r, w, rw or x"),
    ("mem:main", 4, "bad number"),
    ("r11112222333344445", 0, "unknown event"),
    ("perf.sw.cpu_clok", 0, "did you mean 'perf.sw.cpu_clock'"),
    ("perf.type(1)", 0, "config(M)"),
    ("perf.type(1).config(0).sampel(1)", 23, "did you mean 'sample'"),
    ("perf.type(1).config(0).sample(1).hz(2)", 36, "two rates"),
])
def test_errors_point_at_the_fault(sonde, intel, text, caret, message):
    error = sonde.fails("stat", "-e", text, "true", env=intel)
    assert f"\n    {text}\n    {' ' * caret}^" in error
    assert message in error


def test_too_many_events_are_refused(sonde):
    assert "the limit is 32768" in sonde.fails("stat", "-e", ",".join(["cs"] * 32769), "true")


def test_a_filter_needs_a_tracepoint(sonde):
    assert "tracepoint" in sonde.fails("stat", "-e", "cs", "--filter", "a == 1", "true")
