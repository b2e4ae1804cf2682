"""How often the regression gate is right, on real runs."""
import collections
import subprocess

from harness import SONDE, compiled, row, run

SAME_RUNS = 15  # which make 105 pairs
OUTCOMES = {0: "passed", 2: "failed", 3: "undecided"}


def record(program, name, *costs):
    run(SONDE, "record", "-o", name, "--", program, *costs)
    return name


def tally(comparisons):
    statuses = collections.Counter(subprocess.run([SONDE, "diff", "--fail-over", "5", *files], capture_output=True)
                                   .returncode for files in comparisons)
    return ", ".join(f"{count} {OUTCOMES[status]}" for status, count in sorted(statuses.items()))


@row("gate", "`diff --fail-over 5` on pairs of runs", target="no false result")
def _():
    program = compiled("stages.c", "-O1")
    same = [record(program, f"same{n}", 100, 100, 100) for n in range(SAME_RUNS)]
    results = [f"the same build: {tally((a, b) for a in same for b in same if a < b)}"]
    for change, costs in {"30% faster": (50, 100, 100), "10% slower": (100, 125, 100),
                          "twice as slow": (200, 200, 200)}.items():
        changed = record(program, "changed", *costs)
        results.append(f"{change}: {tally((old, changed) for old in same)}")
    return {"sonde": "; ".join(results)}
