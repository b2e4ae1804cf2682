"""Python with no flags: Debian's interpreter, serving requests with Django."""
import os
import re
import shutil
import statistics
import subprocess
import sys
from collections import Counter
from types import SimpleNamespace

from harness import SONDE, TOP, WORKLOADS, need_root, row, run

sys.path.append(str(TOP / "tests"))
from support import pythons  # noqa: E402

RECORD = [SONDE, "record", "-g", "-e", "cpu-clock", "-F"]


def shop(threads):
    return [pythons.DEBIAN, WORKLOADS / "shop.py", 1000, threads]


def samples(frames):
    return pythons.samples(lambda *args: SimpleNamespace(stdout=run(SONDE, *args)), frames=frames)


def fetched(name):
    """The folder of conda-forge's programs, or None."""
    if shutil.which("micromamba"):
        return run(TOP / "scripts/fetch-pythons", name, env=os.environ).strip() + f"/{name}/bin"


def sound_share(threads):
    run(*RECORD, 1000, "--", *shop(threads))
    kinds = Counter()
    for stack, count in samples("all").items():
        names = " ".join(frame.name for frame in stack)
        if re.search(r"\[cut: |\[unknown|\[unreadable", names) or ("_PyEval_EvalFrameDefault" in names
                                                                   and not pythons.in_python(stack)):
            kinds["unsound"] += count
        elif not names.startswith("[not sampled"):
            kinds["stripped" if "+0x" in names else "named"] += count
    total = sum(kinds.values())
    return f"{1 - kinds['unsound'] / total:.2%} ({kinds['stripped'] / total:.1%} are also in a stripped library)"


@row("python-whole", "Samples of Django with whole, named stacks, on 1 and 100 threads", target="99%")
def _():
    need_root()
    return {"sonde": ", ".join(map(sound_share, (1, 100)))}


@row("python-torn", "Impossible stacks of a program that never holds still", target="none in 100,000")
def _():
    need_root()
    results = []
    for version in pythons.VERSIONS:
        python = pythons.DEBIAN if version == "debian" else fetched(version) and f"{fetched(version)}/python3"
        if python:
            run(*RECORD, 20000, "--", python, "-S", pythons.SCRIPTS / "restless.py", 5.5)
            found = samples("source")
            total, cut = sum(found.values()), sum(count for stack, count in found.items() if pythons.is_cut(stack))
            results.append(f"{version}: {sum(pythons.impossible_stacks(found).values())} of {total:,} ({cut} cut)")
    return {"sonde": ", ".join(results)}


def seconds(*command):
    """As the program sees it. py-spy may fail as the program ends."""
    said = subprocess.run(list(map(str, command)), capture_output=True, text=True).stdout
    return float(re.search(r"seconds (\S+)", said)[1])


def added(threads):
    """They take turns, since the program's time drifts by more than sonde adds."""
    need_root()
    recorders = {"sonde": ([*RECORD, 1000, "--"], 15)}
    if folder := fetched("py-spy"):
        recorders["py-spy --native"] = [f"{folder}/py-spy", "record", "--native", "-r", 1000, "-o", "spy.svg", "--"], 3
    results = {}
    for name, (recorder, runs) in recorders.items():
        ratios = [seconds(*recorder, *shop(threads)) / seconds(*shop(threads)) - 1 for _ in range(runs)]
        low, middle, high = statistics.quantiles(ratios, method="inclusive")
        results[name] = f"{middle:.1%} (quartiles {low:.1%} and {high:.1%})"
    return results


@row("python-overhead", "Time added to Django at 1 kHz, 1 thread", target="under 3%, and half of py-spy's")
def _():
    return added(1)


@row("python-overhead-threads", "Time added to Django at 1 kHz, 100 threads", target="under 3%, and half of py-spy's")
def _():
    return added(100)
