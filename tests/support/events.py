"""Mock PMU trees, and readers for what `stat` prints."""
import csv
import json
import re
from collections import namedtuple

INTEL_FORMATS = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
                 "cmask": "config:24-31", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}
IMC = {"format": {"event": "config:0-7", "umask": "config:8-15"}, "cpumask": "0",
       "events": {"cas_count_read": "event=0x04,umask=0x03", "cas_count_read.scale": "6.103515625e-5",
                  "cas_count_read.unit": "MiB"}}
# No real PMU has a type this high, so these never open.
INTEL = {
    "cpu": {"type": 4, "format": INTEL_FORMATS,
            "events": {"cache-misses": "event=0x2e,umask=0x41", "mem-loads": "event=0xcd,umask=0x1,ldlat=3"}},
    "split": {"type": 9001, "format": {"event": "config:0-7,32-35", "odd": "config2:1,6-10,44", "far": "config3:4-7",
                                       "slot": "config1:0-15"},
              "events": {"by_slot": "event=0x5,slot=?"}},
    "uncore_imc_0": {"type": 9002, **IMC},
    "uncore_imc_1": {"type": 9003, **IMC},
    "uncore_imc_free_running_0": {"type": 9004, "format": IMC["format"], "cpumask": "0"},
    "software": {"type": 1},
}
HYBRID = {
    "cpu_core": {"type": 4, "cpus": "0", "format": INTEL_FORMATS, "events": {"slots": "event=0x00,umask=0x4"}},
    "cpu_atom": {"type": 9005, "cpus": "1", "format": INTEL_FORMATS},
}


def write_tree(folder, tree):
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in tree.items():
        if isinstance(content, dict):
            write_tree(folder / name, content)
        else:
            (folder / name).write_text(f"{content}\n")


def mock_sysfs(folder, pmus):
    """Writes a sysfs with these PMUs and two CPUs, and returns the environment in which sonde and perf use it."""
    write_tree(folder / "bus/event_source/devices", pmus)
    write_tree(folder / "devices/system/cpu", {"online": "0-1", "possible": "0-1", "present": "0-1"})
    return {"SYSFS_PATH": folder}


def attrs_in(text):
    """The attrs that `stat -vv` printed, as dicts of the fields that are not zero."""
    attrs = []
    for name, block in re.findall(r"(?:^(.*):\n)?^-+\nperf_event_attr:\n((?:  .*\n)*)", text, re.M):
        fields = re.findall(r"^  (?:\{ \w+, )?(\w+)(?: \})? +(0x[0-9a-f]+|\d+)", block, re.M)
        attrs.append({"name": name, **{key: int(value, 0) for key, value in fields if int(value, 0)}})
    return attrs


Count = namedtuple("Count", "value unit name running percent metric metric_unit")


def csv_counts(text):
    """{name: Count} from the plain form of `stat -x,`. A value is a number, or the text in its place."""
    rows = [row for row in csv.reader(text.splitlines()) if len(row) == 7 and re.match(r"[\d<]", row[0])]
    return {row[2]: Count(row[0] if row[0][0] == "<" else float(row[0]), *row[1:]) for row in rows}


def json_counts(text):
    """The objects of `stat -j`, with "value" added as in csv_counts."""
    rows = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    for row in rows:
        value = row["counter-value"]
        row["value"] = value if value[0] == "<" else float(value)
    return rows
