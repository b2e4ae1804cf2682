"""Helpers for the tests of naming."""
import re
import shutil
from pathlib import Path

from support.report import folded_stacks, totals


def build_id(run, path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


def symbols(sonde, *options, data="perf.data"):
    """{function: samples}"""
    return totals(sonde, data, "sym", *options, field="sample")


def hottest(sonde, *options, data="perf.data"):
    """The function outside the kernel with the most samples."""
    return next(name[4:] for name, _ in symbols(sonde, *options, data=data).most_common() if name.startswith("[.]"))


def hottest_line(sonde, *options, data="perf.data"):
    return totals(sonde, data, "srcline", *options, field="sample").most_common(1)[0][0]


def stacks(sonde, *options, data="perf.data"):
    """{tuple of frames from the root: weight}"""
    return {frames[1:]: weight for frames, weight in folded_stacks(sonde, data, *options)}


def place(program, name="program"):
    """A copy that the test may change."""
    return Path(shutil.copy(program, name)).resolve()


def forget(home):
    """Leaves a recording as it would be on another machine."""
    for folder in (".cache", ".debug"):
        shutil.rmtree(home / folder, ignore_errors=True)


def cached(sonde, **options):
    """{build-id: path}"""
    return dict(line.split(" ", 1) for line in sonde("buildid-cache", "--list", **options).stdout.splitlines())
