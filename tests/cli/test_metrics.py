"""Vendor events, -M and --topdown, with small tables of our own on simulated machines."""
import json
import random
import shutil

import pytest

from support import TOP
from support.metrics import event, make_tables, metric, metric_rows, metric_values

pytestmark = pytest.mark.needs("events")

COUNTS = {0x01b1: 600, 0x02b1: 200, 0x03b1: 0, 0x04b1: 50}
EVENTS = [event("A.ONE", 0xb1, 1, PublicDescription="All about one."), event("A.TWO", 0xb1, 2),
          event("A.ZERO", 0xb1, 3), event("A.FOUR", 0xb1, 4, RetirementLatencyMean=2.5),
          event("A.OLD", 0xb1, 5, Deprecated="1"), event("INST_RETIRED.ANY", 0, 1), event("TOPDOWN.SLOTS", 0, 4),
          event("OCR.FAR", "0x2A,0x2B", 1, MSRIndex="0x1a6,0x1a7", MSRValue="0x1234", CounterMask="12", Invert="1"),
          event("UNC_M_READS", 5, 1, Unit="iMC", ScaleUnit="64Bytes"), event("UNC_UPI_FLITS", 2, 1, Unit="UPI LL")]
SLOTS = r"(topdown\-retiring + topdown\-bad\-spec + topdown\-fe\-bound + topdown\-be\-bound)"


def node(name, share, parent=None, over=0.15):
    return metric(f"tma_{name}", rf"topdown\-{share} / {SLOTS}", ScaleUnit="100%",
                  MetricGroup=f"tma_{parent}_group" if parent else "TopdownL1", MetricThreshold=f"tma_{name} > {over}",
                  BriefDescription=f"This metric represents slots of {name}. More words.")


METRICS = [
    metric("third", "A.TWO / A.ONE", MetricGroup="Pair;Both", ScaleUnit="100%", MetricThreshold="third > 0.3"),
    metric("triple", "1 / third", MetricGroup="Pair", MetricThreshold="triple > 2 & A.FOUR > 60"),
    metric("sum", "A.ONE + A.TWO + A.FOUR"), metric("apart", "A.ONE - A.TWO", MetricConstraint="NO_GROUP_EVENTS"),
    metric("flits", "UNC_UPI_FLITS", MetricGroup="Both"), metric("undefined", "A.ONE / A.ZERO"),
    metric("faults_twice", r"2 * page\-faults"),
    node("frontend_bound", r"fe\-bound"), node("bad_speculation", r"bad\-spec"), node("backend_bound", r"be\-bound"),
    node("retiring", "retiring", over=0.7), node("memory_bound", r"mem\-bound", "backend_bound"),
    node("fetch_latency", r"fetch\-lat", "frontend_bound"), node("heavy_operations", r"heavy\-ops", "retiring"),
]


@pytest.fixture
def server(simulated, run, tmp_path):
    """A machine with the tables above. `.use(metrics)` replaces their metrics."""
    def use(metrics):
        machine.env["SONDE_EVENT_TABLES"] = make_tables(run, tmp_path, {
            "GenuineIntel-6-8F-[0-3]": [], "GenuineIntel-6-(8F|CF)": EVENTS + metrics})

    machine = simulated("intel-server")
    machine.env, machine.use = machine.with_counts(COUNTS), use
    use(METRICS)
    return machine


def values(sonde, machine, *args):
    return metric_values(sonde("stat", "-j", *args, "true", env=machine.env).stderr)


def groups(sonde, machine, *args):
    """The events that are counted, as the last byte but one of each config, by group."""
    text = sonde("stat", "-j", *args, "true", env=machine.env).stderr
    count = sum("counter-value" in line for line in text.splitlines())
    found = []
    for opened in machine.opened()[:count]:
        found += [] if opened["group"] >= 0 else [[]]
        found[-1].append(opened["config"] >> 8 & 0xff)
    return found


@pytest.mark.quick
def test_vendor_events_by_name(sonde, server):
    text = sonde("stat", "-x,", "-e", "a.one,A.Two:u,cpu/a.four/,OCR.FAR,inst_retired.any,unc_m_reads", "true",
                 env=server.env).stderr
    rows = [line.split(",")[:3] for line in text.splitlines()]
    assert rows[:3] == [["600", "", "a.one"], ["200", "", "A.Two:u"], ["50", "", "cpu/a.four/"]]
    assert rows[5][1:] == ["Bytes", "unc_m_reads"]
    opened = {(each["pmu"], each["config"], each["config1"]) for each in server.opened()}
    assert {("cpu", 0x0c80012a, 0x1234), ("cpu", 0xc0, 0), ("uncore_imc_0", 0x105, 0), ("uncore_imc_1", 0x105, 0)} \
        <= opened
    assert "did you mean 'a.four'" in sonde.fails("stat", "-e", "a.fuor", "true", env=server.env)


def test_the_cpu_picks_its_model(sonde, server):
    def knows(cpuid):
        return "third" in sonde("list", "--raw-dump", "metric", env={**server.env, "PERF_CPUID": cpuid}).stdout

    assert [knows(f"GenuineIntel-6-{end}") for end in ("8F-4", "8f-a", "CF", "8F-3", "8-4", "8F0-4")] == \
        [True, True, True, False, False, False]
    assert knows(" GenuineIntel-6-8F-4\r\n") and knows("GenuineIntel,6,143,4")
    assert "do not know the CPU 'Other-1-2-3'" in \
        sonde.fails("stat", "-M", "third", "true", env={**server.env, "PERF_CPUID": "Other-1-2-3"})


def test_each_kind_of_arm_core_has_its_own_model(sonde, simulated, run, tmp_path):
    machine = simulated("big-little")
    env = {**machine.with_counts({0xc1: 10, 0xc2: 30}), "PERF_CPUID": "", "SONDE_EVENT_TABLES": make_tables(
        run, tmp_path, {"0x00000000410fd030": [event("OWN", 0xc1), metric("double", "2 * OWN")],
                        "0x00000000410fd080": [event("OWN", 0xc2), metric("double", "2 * OWN")]})}
    for cpu in machine.cores["armv8_cortex_a72"]:
        (env["SYSFS_PATH"] / f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1").write_text("0x411fd083")
    sonde("stat", "-e", "own", "true", env=env)
    assert {(each["pmu"], each["config"]) for each in machine.opened()} == \
        {("armv8_cortex_a53", 0xc1), ("armv8_cortex_a72", 0xc2)}
    little, big = metric_rows(sonde("stat", "-j", "-M", "double", "true", env=env).stderr)
    assert (big["metric-unit"], big["metric-value"]) == ("double [armv8_cortex_a72]", 3 * little["metric-value"])


def test_without_tables_it_says_what_to_install(sonde, tmp_path):
    for args in (["-M", "third"], ["--topdown"], ["-e", "zzz.qqqqqq_wwww"]):
        assert "sonde-event-tables" in sonde.fails("stat", *args, "true")
    assert "page-faults" in sonde("list").stdout


def test_tables_are_found_beside_the_program_and_in_its_prefix(sonde, server, tmp_path):
    for folder in ("bin", "share/sonde"):
        (tmp_path / "prefix" / folder).mkdir(parents=True)
    installed = sonde.other(shutil.copy(sonde.path, tmp_path / "prefix/bin"))
    for folder in ("bin", "share/sonde"):
        copy = shutil.copy(server.env["SONDE_EVENT_TABLES"], tmp_path / "prefix" / folder / "event-tables")
        assert "third" in installed("list", "metric", env={**server.env, "SONDE_EVENT_TABLES": ""}).stdout
        copy.unlink()


def test_meson_installs_the_tables_if_they_were_made(run, tmp_path):
    env = {"MESON_SOURCE_ROOT": tmp_path, "MESON_BUILD_ROOT": tmp_path / "out",
           "MESON_INSTALL_DESTDIR_PREFIX": tmp_path / "prefix"}
    run(TOP / "packaging/install-tables", "share/sonde", env=env)
    assert not (tmp_path / "prefix").exists()
    (tmp_path / "build").mkdir()
    (tmp_path / "build/event-tables").write_text("tables")
    run(TOP / "packaging/install-tables", "share/sonde", env=env)
    assert (tmp_path / "prefix/share/sonde/event-tables").read_text() == "tables"


def test_damaged_tables_do_no_harm(sonde, server, tmp_path):
    whole, rng = server.env["SONDE_EVENT_TABLES"].read_bytes(), random.Random(1)
    env = {**server.env, "SONDE_EVENT_TABLES": tmp_path / "damaged"}
    (tmp_path / "damaged").write_bytes(whole[:100])
    assert "damaged" in sonde.fails("list", "metric", env=env)
    for _ in range(15):
        data = bytearray(whole)
        for _ in range(8):
            data[rng.randrange(12, len(data))] = rng.choice([0, 0xff, rng.randrange(256)])
        (tmp_path / "damaged").write_bytes(data)
        sonde("list", "--details", "vendor", "metric", "metricgroup", env=env, status=None)
        sonde("stat", "-M", "all", "--td-level", "0", "true", env=env, status=None)


def test_a_folder_without_tables_is_refused(run, tmp_path):
    assert "holds no pmu-events" in run.fails(TOP / "scripts/event-tables", "-o", tmp_path / "out", tmp_path)


@pytest.mark.parametrize("formula, expected", [
    ("1 + 2 * 3 - 8 / 4 / 2", 6), ("1 / 2", 0.5), ("-A.TWO + 1e3 + .5", 800.5), ("min(A.ONE, max(A.TWO, 7))", 200),
    ("d_ratio(A.ONE, A.ZERO) + d_ratio(A.ONE, A.TWO)", 3), ("A.ONE / 2 if #SMT_on else MISSING", 300),
    ("1 if A.ONE < A.TWO else 2 if A.TWO > 1 & A.ZERO < 1 else 3", 2), ("5 if 0 | 1 ^ 1 else 6", 6),
    ("MISSING if has_event(MISSING) else has_event(A.ONE)", 1), ("source_count(UNC_M_READS) * #num_packages", 2),
    (r"cpu@event\=0xb1\,umask\=4@ + cpu@A.ONE\,umask\=2@ + A.ONE@umask\=4@", 300), ("A.FOUR * A.FOUR:R", 125),
    ("A.ONE:u / a.two", 3), ("THIRD * 3", 1), ("strcmp_cpuid_str(0x410fd493)", 0), ("#core_wide + #target_cpu", 0),
])
def test_the_notation(sonde, server, formula, expected):
    server.use([*METRICS, metric("it", formula)])
    assert values(sonde, server, "-M", "it") == {"it": [pytest.approx(expected)]}


def test_random_formulas_are_worked_out_as_by_python(sonde, server):
    rng = random.Random(7)

    def term(depth):
        if not depth or rng.random() < 0.2:
            return rng.choice(["A.ONE", "A.TWO", "A.FOUR", "3", "0.25"])
        a, b, c = (term(depth - 1) for _ in range(3))
        return rng.choice([f"{a} + {b}", f"{a} - {b}", f"{a} * {b}", f"({a}) / A.TWO", f"min({a}, {b})",
                           f"max({a}, {b})", f"({a} if {b} > {c} else {c})"])

    formulas = {f"m{i}": term(3) for i in range(100)}
    server.use([metric(name, formula) for name, formula in formulas.items()])
    counts = type("Counts", (), {"ONE": 600.0, "TWO": 200.0, "FOUR": 50.0})
    assert values(sonde, server, "-M", "all") == \
        {name: [pytest.approx(eval(formula, {"A": counts}), abs=1e-5)] for name, formula in formulas.items()}


def test_bad_formulas_are_refused(sonde, server):
    doubling = [metric(f"d{i}", f"d{i + 1} + d{i + 1} + d{i + 1}") for i in range(25)] + [metric("d25", "A.ONE")]
    server.use([metric("open", "(1 + "), metric("ping", "pong"), metric("pong", "ping"), metric("call", "sin(1)"),
                metric("deep", "(" * 500 + "1" + ")" * 500), metric("fact", "#nonsense"), *doubling])
    for name, reason in dict(open="expected a name", ping="refer to each other", call="unknown function",
                             deep="too deeply", fact="#nonsense", d0="too many terms").items():
        assert reason in sonde.fails("stat", "-M", name, "true", env=server.env)


def test_names_groups_and_what_cannot_be_counted(sonde, server):
    assert values(sonde, server, "-M", " PAIR, third", "-M", "undefined") == \
        {"third": [pytest.approx(100 / 3)], "triple": [3], "undefined": []}
    partly = sonde("stat", "-M", "Both", "true", env=server.env).stderr
    assert "33.3 %  third" in partly and "left out 1" in partly and "UNC_UPI_FLITS" in partly
    assert "needs 'UNC_UPI_FLITS'" in sonde.fails("stat", "-M", "third,flits", "true", env=server.env)
    assert "did you mean 'triple'" in sonde.fails("stat", "-M", "tripel", "true", env=server.env)
    server.use([*METRICS, metric("in_kernel", "A.ONE:k / A.ONE")])
    assert "'A.ONE:k'" in sonde.fails("stat", "--all-user", "-M", "in_kernel", "true", env=server.env)
    assert "--null" in sonde.fails("stat", "-n", "-M", "third", "true", env=server.env)


def test_counts_of_different_targets_are_not_mixed(sonde, server):
    server.use([*METRICS, metric("reads_each", "UNC_M_READS / A.ONE")])
    assert "needs -a" in sonde.fails("stat", "-M", "reads_each", "true", env=server.env)
    assert "--for-each-cgroup" in sonde.fails("stat", "-e", "cycles", "-M", "sum", "-G", "no-such-cgroup", "true",
                                              env=server.env)


def test_thresholds(sonde, server):
    def verdicts(*args):
        text = sonde("stat", "-j", *args, "true", env=server.env).stderr
        return {row["name"]: row.get("metric-threshold") for row in metric_rows(text)}

    assert verdicts("-M", "Pair,sum") == {"third": "bad", "triple": "good", "sum": None}
    assert verdicts("-M", "Pair", "--metric-no-threshold") == {"third": "bad", "triple": None}
    assert verdicts("-M", "triple,sum", "--metric-no-threshold")["triple"] == "good"
    marked = [line for line in sonde("stat", "-M", "Pair", "true", env=server.env).stderr.splitlines() if "<-" in line]
    assert len(marked) == 1 and "third" in marked[0]


def test_grouping(sonde, server):
    assert groups(sonde, server, "-M", "third,sum") == [[1, 2, 4]]
    assert groups(sonde, server, "-M", "third,sum", "--metric-no-merge") == [[2, 1], [1, 2, 4]]
    assert groups(sonde, server, "-M", "third,sum", "--metric-no-group") == [[2], [1], [4]]
    assert groups(sonde, server, "-M", "apart") == [[1], [2]]
    assert groups(sonde, server, "-M", "triple", "--metric-no-threshold") == [[2, 1]]
    assert groups(sonde, server, "-M", "TopdownL1,third", "--metric-no-group") == \
        [[4, 0x80, 0x81, 0x82, 0x83], [2], [1]]


def test_layouts(sonde, server):
    def lines(*args):
        return sonde("stat", *args, "true", env=server.env).stderr.splitlines()

    rows = [line.split(",") for line in lines("-x,", "-r2", "-e", "task-clock", "-M", "Pair,sum")]
    assert {len(row) for row in rows} == {8}
    assert sorted(row[-2:] for row in rows[1:] if row[-1]) == [["3.000", "triple"], ["33.3", "%  third"],
                                                               ["850.000", "sum"]]
    assert rows[0][-1] == "CPUs utilized" and "" in [row[2] for row in rows]
    assert lines("-x,", "--metric-only", "-M", "sum,undefined,third") == \
        ["sum,undefined,%  third,", "850.000,,33.3,"]
    assert json.loads(lines("-j", "--metric-only", "-M", "third")[0]) == {"%  third": "33.3"}
    assert [line.split() for line in lines("--metric-only", "-M", "sum,undefined")[3:5]] == \
        [["sum", "undefined"], ["850.000", "-"]]


def test_each_interval_and_thread_has_its_own_value(sonde, server, run):
    sleepers = [run.start("sleep", "100") for _ in range(2)]
    text = sonde("stat", "-j", "-M", "faults_twice", "--per-thread", "-p", ",".join(str(each.pid) for each in sleepers),
                 "-I", "10", "--interval-count", "2", env=server.env).stderr
    rows = metric_rows(text)
    assert len({(row["interval"], row["thread"]) for row in rows}) == len(rows) >= 4
    for row in rows:
        count = row["counter-value"]
        assert row["metric-value"] == (None if count == "<not counted>" else 2 * float(count))


def test_each_cpu_has_its_own_value(sonde, server):
    text = sonde("stat", "-j", "-a", "-A", "-M", "sum", "true", env={**server.env, "SIMULATED_CPUS": 1}).stderr
    assert [(row["cpu"], row["metric-value"]) for row in metric_rows(text)] == \
        [(str(cpu), 850) for cpu in server.cores["cpu"]]
    text = sonde("stat", "-a", "-A", "--topdown", "true", env={**server.env, "SIMULATED_CPUS": 1}).stderr
    assert text.count("<== bottleneck") == len(server.cores["cpu"]) and " CPU0:\n" in text


def test_a_user_without_privilege_gets_the_metrics_of_user_space(unprivileged, server):
    assert values(unprivileged, server, "-M", "sum,tma_retiring") == {"sum": [850], "tma_retiring": [30]}


def topdown(sonde, machine, shares, *args):
    """`shares` are the percentages of the topdown events, in the order of their codes."""
    env = machine.with_counts({0x8000 + (i << 8): share for i, share in enumerate(shares)})
    return sonde("stat", *args, "true", env=env).stderr


def test_topdown_is_a_tree_with_its_bottleneck(sonde, server):
    text = topdown(sonde, server, [30, 5, 20, 45, 1, 1, 17, 35], "--td-level", "2")
    assert text.split("\n")[3:12] == [
        "   tma_frontend_bound       20.0%  <- past its threshold",
        "     tma_fetch_latency      17.0%  <- past its threshold",
        "   tma_bad_speculation       5.0%",
        "   tma_backend_bound        45.0%  <- past its threshold",
        "     tma_memory_bound       35.0%  <== bottleneck",
        "   tma_retiring             30.0%",
        "     tma_heavy_operations    1.0%",
        "",
        " The bottleneck is tma_memory_bound, at 35.0%: slots of memory_bound."]


@pytest.mark.parametrize("shares, level, sentence", [
    ([30, 5, 20, 45, 1, 1, 17, 35], "1", "tma_backend_bound, at 45.0%: slots of backend_bound.\n --td-level 2 splits"),
    ([30, 5, 20, 45, 1, 1, 17, 5], "0", "is tma_backend_bound"),
    ([75, 2, 20, 3, 1, 1, 17, 1], "2", "is tma_fetch_latency"),
    ([85, 5, 5, 5, 40, 1, 1, 1], "2", "is tma_heavy_operations"),
    ([64, 12, 12, 12, 1, 1, 1, 1], "2", "No stall is large enough"),
    ([0] * 8, "1", "the bottleneck is unknown"),
])
def test_which_node_is_the_bottleneck(sonde, server, shares, level, sentence):
    assert sentence in topdown(sonde, server, shares, "--topdown", "--td-level", level)


@pytest.mark.parametrize("stalled, retiring, doubted", [(40, 58, False), (40, 20, True), (-30, 130, True)])
def test_shares_that_cannot_be_true_are_doubted(sonde, server, stalled, retiring, doubted):
    server.use([metric(name, f"{percent} / 100", ScaleUnit="100%", MetricGroup="TopdownL1")
                for name, percent in (("backend_bound", stalled), ("retiring", retiring))])
    assert ("do not rely" in sonde("stat", "--topdown", "true", env=server.env).stderr) == doubted


def test_topdown_for_programs_is_one_level_in_columns(sonde, server):
    assert topdown(sonde, server, [30, 5, 20, 45, 1, 1, 17, 35], "-x,", "--td-level", "2").splitlines() == \
        ["%  tma_fetch_latency,%  tma_memory_bound,%  tma_heavy_operations,", "17.0,35.0,1.0,"]
    assert "end at level 2" in sonde.fails("stat", "--td-level", "3", "true", env=server.env)


def test_a_hybrid_cpu_has_a_tree_for_each_kind_of_core(sonde, simulated, run, tmp_path):
    machine = simulated("intel-hybrid")
    nodes = [{**node("backend_bound", r"be\-bound"), "Unit": unit} for unit in ("cpu_core", "cpu_atom")]
    env = {**machine.env, "SONDE_EVENT_TABLES": make_tables(run, tmp_path, {"GenuineIntel-6-97": nodes})}
    text = sonde("stat", "--topdown", "true", env=env).stderr
    assert " cpu_atom:\n" in text and " cpu_core:\n   tma_backend_bound   40.0%" in text
    machine.opened()
    assert "cpu_core" not in sonde("stat", "--topdown", "--cputype", "atom", "true", env=env).stderr
    assert {each["pmu"] for each in machine.opened()} == {"cpu_atom"}


def test_list(sonde, server):
    def names(*args):
        return sonde("list", "--raw-dump", *args, env=server.env).stdout.split()

    assert names("metric") == sorted(each["MetricName"] for each in METRICS)
    assert names("metricgroup")[:3] == ["Both", "Pair", "TopdownL1"]
    assert "unc_m_reads" in names("vendor") and not {"a.old", "unc_upi_flits", "third"} & set(names())
    assert {"a.one", "cpu/slots/"} <= set(names("pmu"))
    assert "a.old" in names("--deprecated", "vendor")
    assert [each.get("MetricName") for each in sonde.json("list", "-j", "pair", env=server.env)] == \
        ["third", "triple", None]
    assert "[is A.TWO / A.ONE]" in sonde("list", "--details", "third", env=server.env).stdout
    assert "All about one." in sonde("list", "-v", "a.one", env=server.env).stdout
    assert "triple" in sonde("list", env=server.env).stdout
    assert sonde("complete", "--", "stat", "-M", "sum,tri", env=server.env).stdout.split() == ["sum,triple"]
