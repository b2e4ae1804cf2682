"""Python with no flags: Debian's interpreter, serving requests with Django."""
import os
import re
import shutil
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from harness import SONDE, TOP, WORKLOADS, conda_prefix, need_root, row, run
from overhead import RECORD, time_added

sys.path.append(str(TOP / "tests"))
from support import pythons  # noqa: E402


def shop(threads, requests=1000):
    return [pythons.DEBIAN, WORKLOADS / "shop.py", requests, threads]


def samples(frames, data="perf.data"):
    return pythons.samples(lambda *args: SimpleNamespace(stdout=run(SONDE, *args)), data, frames)


def fetched(name):
    """The folder of conda-forge's programs, or None."""
    if shutil.which("micromamba"):
        return conda_prefix(name if name == "py-spy" else pythons.conda_package(name)) / "bin"


def sound_share(threads):
    run(*RECORD, *shop(threads))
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


def torn_stacks(version):
    python = pythons.DEBIAN if version == "debian" else fetched(version) and f"{fetched(version)}/python3"
    if not python:
        return None
    data = f"{version}.data"
    run(SONDE, "record", "-g", "-e", "cpu-clock", "-F", 20000, "-o", data, "--", python, "-S",
        pythons.SCRIPTS / "restless.py", 5.5, may_lose=True)
    found = samples("source", data)
    total, cut = sum(found.values()), sum(count for stack, count in found.items() if pythons.is_cut(stack))
    return f"{version}: {sum(pythons.impossible_stacks(found).values())} of {total:,} ({cut} cut)"


@row("python-torn", "Impossible stacks of a program that never holds still", target="none in 100,000")
def _():
    need_root()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return {"sonde": ", ".join(filter(None, pool.map(torn_stacks, pythons.VERSIONS)))}


def added(threads):
    need_root()
    results = {"sonde": time_added(RECORD, shop(threads, 400), 40)}
    if folder := fetched("py-spy"):
        spy = [f"{folder}/py-spy", "record", "--native", "-r", 1000, "-o", "spy.svg", "--"]
        results["py-spy --native"] = time_added(spy, shop(threads, 400), 15)
    return results


@row("python-overhead", "Time added to Django at 1 kHz, 1 thread", target="under 3%, and half of py-spy's")
def _():
    return added(1)


@row("python-overhead-threads", "Time added to Django at 1 kHz, 100 threads", target="under 3%, and half of py-spy's")
def _():
    return added(100)
