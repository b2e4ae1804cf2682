"""Machines with hardware PMUs: a sysfs tree for each, and the library in tests/programs/simulated_pmu.

    machine = simulated("intel-server")
    sonde("stat", "true", env=machine.env)
    assert machine.opened()[0]["pmu"] == "cpu"

A machine has the host's CPUs. With two kinds of core, the first CPU is of the first kind and the rest of the second.
A counting event gives a number that depends on its encoding alone: 10,000,000 cycles, 15,000,000 instructions,
60,000,000 slots. A task spends half of its time on each kind of core. A sampling event is the clock, at 1 GHz.
"""
import json
import os
from collections import namedtuple

import pytest

from support import PROGRAMS
from support.events import write_tree

X86_FORMAT = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
              "cmask": "config:24-31"}
INTEL_FORMAT = {**X86_FORMAT, "pc": "config:19", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "ref-cycles": "event=0x00,umask=0x03",
                "bus-cycles": "event=0x3c,umask=0x01", "branch-instructions": "event=0xc4",
                "branch-misses": "event=0xc5", "cache-references": "event=0x2e,umask=0x4f",
                "cache-misses": "event=0x2e,umask=0x41"}
TOPDOWN = "retiring bad-spec fe-bound be-bound heavy-ops br-mispredict fetch-lat mem-bound".split()


def intel_core(driver, name, metrics, events, format={}):
    topdown = {f"topdown-{part}": f"event=0x00,umask={0x80 + i:#x}" for i, part in enumerate(TOPDOWN[:metrics])}
    slots = {"slots": "event=0x00,umask=0x4"} if metrics else {}
    return {"driver": driver, "format": {**INTEL_FORMAT, "frontend": "config1:0-23", **format},
            "caps": {"max_precise": 3, "branches": 32, "pmu_name": name},
            "events": {**INTEL_EVENTS, **slots, **topdown, "mem-loads": "event=0xcd,umask=0x1,ldlat=3", **events}}


SKYLAKE = intel_core("skylake", "skylake", 0, {"mem-stores": "event=0xd0,umask=0x82"}, {"any": "config:21"})
ICELAKE = intel_core("icelake", "icelake", 4, {"mem-stores": "event=0xd0,umask=0x82"})
GOLDEN_COVE = intel_core("golden-cove", "sapphire_rapids", 8,
                         {"mem-stores": "event=0xcd,umask=0x2", "mem-loads-aux": "event=0x03,umask=0x82"})
GRACEMONT = intel_core("gracemont", "alderlake_hybrid", 0, {
    "mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6",
    "topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73,umask=0x0",
    "topdown-fe-bound": "event=0x71,umask=0x0", "topdown-be-bound": "event=0x74,umask=0x0"})
MSR = {"driver": "msr", "format": {"event": "config:0-63"},
       "events": {"tsc": "event=0x00", "aperf": "event=0x01", "mperf": "event=0x02", "smi": "event=0x04"}}
UNCORE = {"driver": "uncore", "cpumask": 0, "format": {
    "event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23", "thresh": "config:24-31"}}
CHA = {**UNCORE, "format": {**UNCORE["format"], "umask": "config:8-15,32-63", "tid_en": "config:16"}}
INTEL_UNCORE = {"msr": MSR, "uncore_imc_0": UNCORE, "uncore_imc_1": UNCORE, "uncore_cha_0": CHA, "uncore_cha_1": CHA}

AMD_FORMAT = {**X86_FORMAT, "event": "config:0-7,32-35"}
AMD = {
    "cpu": {"driver": "zen", "format": AMD_FORMAT, "caps": {"max_precise": 0, "branches": 16},
            "events": {"cpu-cycles": "event=0x76", "instructions": "event=0xc0", "branch-instructions": "event=0xc2",
                       "branch-misses": "event=0xc3", "cache-references": "event=0x60,umask=0xff",
                       "cache-misses": "event=0x64,umask=0x09", "stalled-cycles-frontend": "event=0xa9",
                       "ref-cycles": "event=0x120,umask=0x01"}},
    "ibs_op": {"driver": "ibs", "format": {"cnt_ctl": "config:19", "l3missonly": "config:16"},
               "caps": {"zen4_ibs_extensions": 1}},
    "ibs_fetch": {"driver": "ibs", "format": {"rand_en": "config:57", "l3missonly": "config:59"},
                  "caps": {"zen4_ibs_extensions": 1}},
    "amd_l3": {**UNCORE, "format": {"event": "config:0-7", "umask": "config:8-15", "coreid": "config:42-44",
                                    "enallslices": "config:46", "enallcores": "config:47", "sliceid": "config:48-50",
                                    "threadmask": "config:56-57"}},
    "amd_df": {**UNCORE, "format": {"event": "config:0-7,32-37", "umask": "config:8-15,24-27"}},
    "amd_umc_0": {**UNCORE, "format": {"event": "config:0-7", "rdwrmask": "config:8-9"}},
    "msr": MSR,
}

PMUV3 = {"driver": "pmuv3", "format": {"event": "config:0-15", "long": "config1:0", "rdpmc": "config1:1"},
         "caps": {"slots": "0x00000008", "bus_slots": "0x00000000", "bus_width": "0x00000000"},
         "events": {name: f"event={code:#06x}" for name, code in dict(
             l1d_cache_refill=0x3, l1d_cache=0x4, inst_retired=0x8, br_mis_pred=0x10, cpu_cycles=0x11, bus_cycles=0x1d,
             br_retired=0x21, stall_frontend=0x23, stall_backend=0x24).items()}}
APPLE = {"driver": "apple", "format": {"event": "config:0-7"},
         "events": {"cycles": "event=0x0002", "instructions": "event=0x008c"}}
OLD_PMUV3 = {**PMUV3, "driver": "pmuv3-6.1"}

Model = namedtuple("Model", "cpuid pmus")
MODELS = {
    "intel-server": Model("GenuineIntel-6-8F-4", {"cpu": GOLDEN_COVE, **INTEL_UNCORE}),
    "intel-icelake": Model("GenuineIntel-6-6A-6", {"cpu": ICELAKE, **INTEL_UNCORE}),
    "intel-skylake": Model("GenuineIntel-6-55-4", {"cpu": SKYLAKE, **INTEL_UNCORE}),
    "intel-hybrid": Model("GenuineIntel-6-97-2", {"cpu_core": GOLDEN_COVE, "cpu_atom": GRACEMONT, "msr": MSR}),
    "zen4": Model("AuthenticAMD-25-11-1", AMD),
    "zen5": Model("AuthenticAMD-26-2-1", AMD),
    "neoverse": Model("0x00000000410fd4f0", {"armv8_pmuv3_0": PMUV3}),
    "big-little": Model("0x00000000410fd030", {"armv8_cortex_a53": OLD_PMUV3, "armv8_cortex_a72": OLD_PMUV3}),
    "apple": Model("0x00000000611f0220", {"apple_icestorm_pmu": APPLE, "apple_firestorm_pmu": APPLE}),
}
HYBRID_MODELS = ["intel-hybrid", "big-little", "apple"]
FIRST_TYPE = 100  # above those of the host's own PMUs


def cpu_list(cpus):
    return ",".join(map(str, cpus))


def topology(cpus, cpuid):
    """One socket, with two threads to a core."""
    everything = cpu_list(cpus)
    tree = {"online": everything, "possible": everything, "present": everything, "smt": {"active": 1}}
    for cpu in cpus:
        threads = cpu_list(other for other in cpus if other // 2 == cpu // 2)
        tree[f"cpu{cpu}"] = {"regs": {"identification": {"midr_el1": cpuid}} if cpuid[0] == "0" else {}, "topology": {
            "core_id": cpu // 2, "die_id": 0, "physical_package_id": 0, "core_cpus_list": threads,
            "thread_siblings_list": threads, "die_cpus_list": everything, "package_cpus_list": everything,
            "core_siblings_list": everything}}
    return {"cpu": tree, "node": {"online": 0, "node0": {"cpulist": everything}}}


class SimulatedMachine:
    def __init__(self, name, folder, library):
        """`cores` maps the name of each core PMU to its CPUs."""
        model, cpus = MODELS[name], list(range(os.cpu_count()))
        cores = [pmu for pmu, files in model.pmus.items() if files["driver"] not in ("ibs", "msr", "uncore")]
        if len(cores) > len(cpus):
            pytest.skip("two kinds of core need two CPUs")
        self.cores = dict(zip(cores, [cpus] if len(cores) == 1 else [cpus[:1], cpus[1:]]))
        devices, lines = {"software": {"type": 1}, "tracepoint": {"type": 2}, "breakpoint": {"type": 5}}, []
        for type, (pmu, files) in enumerate(model.pmus.items(), FIRST_TYPE):
            devices[pmu] = files = {**files, "type": 4 if pmu in ("cpu", "cpu_core") else type}
            if pmu in cores and pmu != "cpu":
                files["cpus"] = cpu_list(self.cores[pmu])
            mask = sum({1 << cpu % 64 for cpu in self.cores.get(pmu, cpus)})
            lines.append(f"{pmu} {files['type']} {files.pop('driver')} {mask:x}")
        write_tree(folder, {"bus": {"event_source": {"devices": devices}}, "simulated": "\n".join(lines),
                            "devices": {"system": topology(cpus, model.cpuid)}})
        self.log = folder / "opened"
        self.log.touch()
        self.log.chmod(0o666)
        self.env = {"SYSFS_PATH": folder, "PERF_CPUID": model.cpuid, "LD_PRELOAD": library, "SIMULATED_LOG": self.log}

    def with_counts(self, counts):
        """`env`, with other counts for some encodings: {0x3c: 1000}."""
        return {**self.env, "SIMULATED_COUNTS": "".join(f",{code:x}={count}" for code, count in counts.items())}

    def with_samples(self, addresses=()):
        """`env`, in which samples also get what only hardware gives; branches need it.

        A precise sample has the address of the sample before it, and a data source, a latency and one of `addresses`
        in turn. A call stack of branches follows the frame pointers. Counts in samples keep the ratios of the counts.
        """
        return {**self.env, "SIMULATED_SAMPLES": 1, "SIMULATED_ADDRESSES": ",".join(f"{at:x}" for at in addresses)}

    def attempts(self):
        """The hardware events that were asked for since the last call, as dicts. See log_open() for the keys."""
        lines = self.log.read_text().splitlines()
        self.log.write_text("")
        return [json.loads(line) for line in lines]

    def opened(self):
        """Those of attempts() that succeeded."""
        return [event for event in self.attempts() if not event["error"]]


@pytest.fixture
def simulated(build, tmp_path):
    """`simulated(name)` is a SimulatedMachine, for a name in MODELS."""
    library = build(sorted((PROGRAMS / "simulated_pmu").glob("*.c")), "-shared", "-fPIC", name="simulated_pmu.so")
    return lambda name: SimulatedMachine(name, tmp_path / f"sys-{name}", library)
