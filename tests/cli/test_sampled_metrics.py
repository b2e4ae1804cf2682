"""-M in `report` and `annotate`."""
import re

import pytest

from support.disassembly import BASE, functions, objdump, recording_of
from support.metrics import event, make_tables, metric
from support.perfdata import HARDWARE, SAMPLE_ID_ALL, Event

RAW, CPUID, TOPOLOGY = 4, 9, 13
METRICS = [
    metric("mpki", "1000 * L2.MISS / INST_RETIRED.ANY", MetricGroup="Both"),
    metric("stalled", "(L2.MISS * 10 + INST_RETIRED.ANY / 4) / CPU_CLK_UNHALTED.THREAD", ScaleUnit="100%"),
    metric("hits", r"L2.HIT / cpu@L2.MISS\,cmask\=1@", MetricGroup="Both"), metric("rate", "L2.MISS / duration_time"),
    metric("shared", "cycles / (2 if #SMT_on else 1) / instructions"), metric("in_kernel", "cycles:k / cycles"),
    metric("ipc", "instructions / cycles"), event("L2.MISS", 0xb1, 1), event("L2.HIT", 0xb1, 2),
    event("INST_RETIRED.ANY", 0, 1)]


@pytest.fixture
def env(run, tmp_path):
    return {"SONDE_EVENT_TABLES": make_tables(run, tmp_path, {"GenuineIntel-6-(8F|97)": METRICS})}


@pytest.fixture(scope="session")
def program(build):
    return build("line_costs.c")


def write(program, threads="0", cpu="GenuineIntel,6,143,8", path="perf.data"):
    """In work(), the first instruction has 30 samples of each event and the second 3. main() has no misses."""
    symbols = functions(program)
    first, second = [address for address in objdump(program) if address >= symbols["work"]][:2]
    file = recording_of(program, Event("cycles:u", HARDWARE, 0), Event("instructions:u", HARDWARE, 1),
                        Event("cpu/l2.miss,period=5/u", RAW, 0x1b1))
    file.groups = [("{anon_group}", 0, 3)]
    file.features[CPUID] = file.string(cpu)
    if threads:
        file.features[TOPOLOGY] = b"".join(file.pack("I", 1) + file.string(cpus) for cpus in ("0-3", threads))
    for address, count, periods in [(first, 30, (1000, 400, 20)), (second, 3, (1000, 2000, 50)),
                                    (symbols["main"], 30, (1000, 3000))]:
        for index, period in enumerate(periods):
            for _ in range(count):
                file.sample(1, BASE + address, period=period, event=index)
    file.write(path)
    return first, second


@pytest.mark.quick
def test_a_metric_for_each_function(sonde, env, program):
    write(program)
    text = sonde("report", "-s", "sym", "-M", "MPKI,stalled", env=env).stdout
    assert re.search(r"mpki +stalled +IPC +Symbol", text)
    assert re.search(r" 41\.67 +36\.36% +0\.55 +\[\.\] work", text)
    assert re.search(r" 0\.00\? +75\.00%\? +3\.00 +\[\.\] main", text)


def test_a_metric_for_each_instruction_and_line(sonde, env, program):
    first, second = write(program)
    text = sonde("annotate", "-M", "mpki", "-M", "intel", "work", env=env).stdout
    assert "mpki of the function: 41.67" in text and "PTR" in text
    assert re.search(rf" 50\.00 +0\.40 +: +{first:x}:", text)
    assert re.search(rf" 25\.00\? +2\.00\? +: +{second:x}:", text)
    listing = sonde.json("annotate", "--json", "--metrics", "mpki", "work", env=env)
    values = [line["ratios"][0]["value"] for line in listing["symbols"][0]["source"] if line["ratios"][0]]
    assert listing["ratios"] == ["mpki", "IPC"] and values in ([50, 25], [25, 50], [pytest.approx(750 / 18)])


def test_facts_are_those_of_the_recording(sonde, env, program):
    for threads, value in (("0", "0.33"), ("0,2", "0.17")):
        write(program, threads)
        assert re.search(rf" {value} .* main", sonde("report", "-s", "sym", "-M", "shared", env=env).stdout)
    write(program, None)
    assert "#SMT_on" in sonde.fails("report", "-M", "shared", env=env)
    write(program, cpu="AuthenticAMD,25,17,1", path="other.data")
    assert "AuthenticAMD-25-11-1" in sonde.fails("report", "-i", "other.data", "-M", "mpki", env=env)
    assert "different CPUs" in sonde.fails("report", "-i", "perf.data", "-i", "other.data", "-M", "mpki", env=env)
    sonde("report", "-i", "other.data", "-M", "mpki", env={**env, "PERF_CPUID": "GenuineIntel-6-8F"})


def test_events_of_different_levels_are_not_mixed(sonde, env, program):
    def ipc(*kernel_excluded):
        file = recording_of(program, *(Event(name, HARDWARE, config, flags=SAMPLE_ID_ALL | excluded << 5) for
                                       (config, name), excluded in zip(enumerate(("cycles", "instructions")),
                                                                       kernel_excluded)))
        for index in range(2):
            file.sample(1, BASE + functions(program)["work"], event=index)
        file.write("perf.data")
        return sonde("report", "-M", "ipc", env={**env, "PERF_CPUID": "GenuineIntel-6-8F"}, status=None).returncode == 0

    assert [ipc(0, 0), ipc(1, 1), ipc(0, 1), ipc(1, 0)] == [True, True, False, False]


def test_what_is_missing_is_named(sonde, env, program):
    write(program)
    assert "-e '{cycles,L2.HIT,cpu/L2.MISS,cmask=1/}:S'" in sonde.fails("report", "-M", "hits", env=env)
    assert "'cycles:k'" in sonde.fails("report", "-M", "in_kernel", env=env)
    assert "sonde stat -M" in sonde.fails("annotate", "-M", "rate", env=env)
    assert "att or intel" in sonde.fails("annotate", "-M", "intle", env=env)
    partly = sonde("report", "-M", "Both", env=env)
    assert "mpki" in partly.stdout and "left out 1" in partly.stderr
    assert sonde("report", "-M", "att").stdout == sonde("report").stdout


@pytest.mark.needs("events")
@pytest.mark.parametrize("model, columns", [("intel-server", ["mpki"]),
                                            ("intel-hybrid", ["mpki [cpu_atom]", "mpki [cpu_core]"])])
def test_a_sampled_group_on_a_simulated_machine(sonde, env, program, simulated, model, columns):
    machine = simulated(model)
    sampling = {**machine.with_counts({0xc0: 20_000_000, 0x1b1: 500_000}), **env, "SIMULATED_SAMPLES": 1}
    sonde("record", "-e", "{cycles,inst_retired.any,l2.miss}:uS", "--", program, env=sampling)
    listing = sonde.json("annotate", "--json", "-M", "mpki", "work", env={**env, "PERF_CPUID": sampling["PERF_CPUID"]})
    assert sorted(listing["ratios"][:len(columns)]) == columns
    values = [ratio["value"] for ratio in listing["symbols"][0]["ratios"][:len(columns)] if ratio]
    assert values and values == pytest.approx([25] * len(values), rel=0.01)


@pytest.mark.needs("events")
def test_the_formulas_of_one_arm_core_are_not_used_for_another(sonde, run, tmp_path, program, simulated):
    little, big = "0x00000000410fd030", "0x00000000410fd080"
    env = {"SONDE_EVENT_TABLES": make_tables(run, tmp_path, {
        cpu: [metric("width", f"{slots} * cycles / cycles")] for cpu, slots in ((little, 2), (big, 7))})}
    machine = simulated("big-little")
    for cpu in machine.cores["armv8_cortex_a72"]:
        (machine.env["SYSFS_PATH"] / f"devices/system/cpu/cpu{cpu}/regs/identification/midr_el1").write_text(big)
    on_each = "; ".join(f"taskset -c {cpus[0]} {program}" for cpus in machine.cores.values())
    sonde("record", "-e", "cycles", "sh", "-c", on_each, env=machine.env)
    assert "each kind of Arm core" in sonde.fails("report", "-M", "width", env={**env, "PERF_CPUID": little})
    text = sonde("report", "-M", "width", "--group", env=env).stdout
    assert re.search(r"width \[armv8_cortex_a53\] +width \[armv8_cortex_a72\]", text)
    assert re.search(r" 2\.00\?? +7\.00\?? .* work", text)
    on_big_core = ["taskset", "-c", machine.cores["armv8_cortex_a72"][0], program]
    sonde("record", "-e", "armv8_cortex_a72/cycles/", *on_big_core, env=machine.env)
    assert re.search(r" 7\.00\b", sonde("annotate", "--stdio", "-M", "width", "work", env=env).stdout)
    assert re.search(r" 7\.00\b", sonde("report", "-M", "width", env={**env, "PERF_CPUID": big}).stdout)
