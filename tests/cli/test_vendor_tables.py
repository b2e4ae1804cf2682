"""The kernel's own tables, once scripts/event-tables has made them, against a current perf."""
import json
import platform
import re

import pytest

from support import TOP
from support.events import write_tree
from support.metrics import metric_values
from support.symbolize import build_driver

TABLES = TOP / "build/event-tables"
pytestmark = pytest.mark.skipif(not TABLES.exists(), reason="scripts/event-tables has not been run")
MODELS = ["intel-server", "intel-icelake", "intel-skylake", "intel-hybrid", "zen4", "zen5"]
POWER = {"format": {"event": "config:0-7"}, "events": {
    "energy-pkg": "event=0x2", "energy-pkg.scale": "2.3283064365386962890625e-10", "energy-pkg.unit": "Joules",
    "energy-ram": "event=0x3", "energy-ram.scale": "2.3283064365386962890625e-10", "energy-ram.unit": "Joules"}}
STATES = {"format": {"event": "config:0-63"}, "events": {f"c{n}-residency": f"event={n}" for n in (1, 2, 3, 6, 7)}}
BOX = {"format": {"event": "config:0-7", "umask": "config:8-15,48-63", "ch_mask": "config:32-43",
                  "fc_mask": "config:44-46", "occ_sel": "config:14-15"}}
MORE_PMUS = {"power": POWER, "cstate_core": STATES, "cstate_pkg": STATES, "uncore_iio_0": BOX, "uncore_pcu_0": BOX}


@pytest.fixture
def machine(simulated, model):
    machine = simulated(model)
    machine.env["SONDE_EVENT_TABLES"] = TABLES
    for type, (name, files) in enumerate(MORE_PMUS.items() if "intel" in model else [], 200):
        write_tree(machine.env["SYSFS_PATH"] / "bus/event_source/devices",
                   {name: {**files, "type": type, "cpumask": 0}})
        with open(machine.env["SYSFS_PATH"] / "simulated", "a") as list_of_pmus:
            list_of_pmus.write(f"\n{name} {type} uncore 1")
    return machine


@pytest.fixture
def same_perf(perf_new):
    if platform.machine() != "x86_64":
        pytest.skip("perf has only the tables of its own architecture")
    release = re.search(r"\d+\.\d+", perf_new("version").stdout)[0]
    if f"-{release} " not in TABLES.with_suffix(".origin").read_text():
        pytest.skip("perf-new has the tables of another Linux")
    return perf_new


def test_every_formula_of_every_model_parses(run, products):
    program = build_driver(products, "parse_formulas")
    families = ["GenuineIntel-6", "AuthenticAMD-23", "AuthenticAMD-25", "AuthenticAMD-26"]
    cpus = [f"{family}-{model:X}-4" for family in families for model in range(256)] + ["GenuineIntel-6-55-7"]
    cpus += [f"{0x410fd000 + part * 16:#x}" for part in range(256)] + ["0x480fd010", "0xc00fac30", "0x4e0f0100"]
    models, parsed, compiled = map(int, run(program, *cpus, env={"SONDE_EVENT_TABLES": TABLES}).stdout.split())
    print(models, "models,", parsed, "metrics")
    assert models > 70 and parsed > 6000 and compiled > 6000


@pytest.mark.parametrize("model", ["intel-server"])
def test_the_manual_shows_what_stat_prints(sonde, machine):
    examples = re.findall(r"^\$ sonde (stat .*?) -- ./server\n(.*?)^```", (TOP / "docs/metrics.md").read_text(),
                          re.M | re.S)
    assert len(examples) == 2
    for command, shown in examples:
        printed = sonde(*command.split(), "true", env=machine.env).stderr.splitlines()
        assert [line for line in shown.splitlines() if line not in ("...", *printed)] == []


def terms_of(encoding):
    """Without the period, which sonde leaves to -F, and the fields that are zero."""
    pairs = (term.split("=") for term in encoding.split("/")[1].split(","))
    return {key: int(value, 0) for key, value in pairs if key != "period" and int(value, 0)}


def perfs_list(run, perf, env):
    """perf 7.2's `list` crashes now and then."""
    for _ in range(10):
        done = run("sh", "-c", '"$@" || exit 1', "sh", perf.path, "list", "--json", "--deprecated", "pmu",
                   env=env, status=None)
        if done.returncode == 0:
            return json.loads(done.stdout, strict=False)
    pytest.skip(f"perf list keeps failing: {done.stderr}")


@pytest.mark.parametrize("model", MODELS)
def test_events_are_encoded_as_by_perf(sonde, run, same_perf, machine):
    def key(event):
        return re.sub(r"_\d+$", "", event["Encoding"].split("/")[0]), event["EventName"].strip("/").split("/")[-1]

    ours = {key(event): event["Encoding"]
            for event in sonde.json("list", "--json", "--deprecated", "vendor", env=machine.env)}
    listed = perfs_list(run, same_perf, machine.env)
    theirs = {key(event): event["Encoding"] for event in listed
              if "Topic" in event and "Encoding" in event and "-" not in event["EventName"]
              and event["Topic"] not in ("software", "tool", "legacy hardware", "legacy cache")}
    assert len(theirs) > 100
    assert {name: terms_of(ours[name]) for name in theirs if name in ours} == \
        {name: terms_of(encoding) for name, encoding in theirs.items()}


@pytest.mark.unsanitized
@pytest.mark.parametrize("model", MODELS)
def test_every_metric_has_perfs_value(sonde, same_perf, machine, model, build, tmp_path):
    clock = build("two_seconds.c", "-shared", "-fPIC", name="two_seconds.so")
    # Where a formula gives an event another umask or offcore_rsp, perf adds those bits to the event's own, and so
    # counts what was not meant. Here both encodings get one count.
    alike = {"intel-server": [0x12a], "intel-icelake": [0x1b7, 0x80a6, 0x88a6]}.get(model, [])
    env = {**machine.with_counts(dict.fromkeys(alike, 700_000)),
           "LD_PRELOAD": f"{machine.env['LD_PRELOAD']} {clock}", "SIMULATED_CPUS": 1}

    def values(tool, names):
        """Without -a, perf 7.2 counts no uncore event, and takes duration_time as 0."""
        (tmp_path / "ran").unlink(missing_ok=True)
        return metric_values(tool("stat", "-j", "-a", "-M", ",".join(names), "touch", "ran",
                                  env=env, status=None).stderr)

    def perfs_values(names):
        """perf refuses them all if it lacks an event of one."""
        found = values(same_perf, names)
        if found or len(names) == 1:
            return found
        return {**perfs_values(names[:len(names) // 2]), **perfs_values(names[len(names) // 2:])}

    # These read the host's own clocks.
    names = sorted({metric["MetricName"] for metric in sonde.json("list", "--json", "metric", env=env)
                    if not re.search(r"-clock|#SYSTEM_TSC_FREQ", metric["MetricExpr"])})
    if model == "intel-hybrid":
        names.remove("smi_cycles")  # perf subtracts the cycles of one kind of core from those of both
    ours, theirs = values(sonde, ["all"]), {}
    counted = [name for name in names if name in ours]
    for batch in [counted[i:i + 20] for i in range(0, len(counted), 20)] + [[n] for n in names if n not in ours]:
        theirs.update(perfs_values(batch))
    theirs = {name: found for name, found in theirs.items() if name in names and found}
    print(len(theirs), "of", len(names), "metrics are compared; not", [name for name in names if name not in theirs])
    assert len(theirs) > 0.9 * len(names)
    assert [(name, ours.get(name), found) for name, found in theirs.items()
            if ours.get(name) != pytest.approx(found, rel=1e-6, abs=2e-6)] == []
