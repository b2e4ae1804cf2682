"""Makes small tables of vendor events and metrics, and reads the metrics that `stat` prints, sonde's or perf's."""
import json
import re

from support import TOP


def event(name, code, umask=0, **more):
    return {"EventName": name, "EventCode": code if isinstance(code, str) else hex(code), "UMask": hex(umask),
            "BriefDescription": f"Counts {name}", **more}


def metric(name, formula, **more):
    return {"MetricName": name, "MetricExpr": formula, **more}


def make_tables(run, folder, models):
    """`models` maps the pattern of each CPU to its events and metrics. Returns the packed file."""
    arch = folder / "pmu-events/arch" / ("arm64" if next(iter(models)).startswith("0x") else "x86")
    for number, entries in enumerate(models.values()):
        (arch / f"model{number}").mkdir(parents=True, exist_ok=True)
        (arch / f"model{number}/all.json").write_text(json.dumps(entries))
    (arch / "mapfile.csv").write_text("".join(f"{pattern},v1,model{number},core\n"
                                              for number, pattern in enumerate(models)))
    run(TOP / "scripts/event-tables", "-o", folder / "tables", folder)
    return folder / "tables"


def metric_rows(text):
    """The objects of `stat -j` that hold a metric, each with its "name"."""
    rows = [json.loads(line) for line in text.splitlines() if line.startswith("{") and "metric-unit" in line]
    return [{**row, "name": re.sub(r" \[\w+\]$", "", row["metric-unit"]).split()[-1]}
            for row in rows if row["metric-unit"]]


def metric_values(text):
    """The known values of each metric, sorted: a hybrid CPU has one for each kind of core."""
    values = {}
    for row in metric_rows(text):
        known = row["metric-value"] not in (None, "none", "nan", "-nan")
        values.setdefault(row["name"], []).extend([float(row["metric-value"])] if known else [])
    return {name: sorted(set(found)) for name, found in values.items()}
