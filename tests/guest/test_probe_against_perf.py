"""`probe -D` beside perf's on Debian's vmlinux, for seeded-random functions and lines.

Every difference must be of a kind that docs/internals/probes.md explains.
No guest is booted: only its kernel is needed.
"""
import collections
import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

SAMPLES = int(os.environ.get("SONDE_PROBE_SAMPLES", 100))  # of each kind


@pytest.fixture(scope="module")
def vmlinux(machines):
    return next((machines("amd64-6.1").kernel / "root/usr/lib/debug/boot").iterdir())


@pytest.fixture(scope="module")
def symbols(vmlinux):
    found = collections.defaultdict(set)
    for line in subprocess.check_output(["nm", vmlinux], text=True).splitlines():
        found[line[19:]].add(int(line[:16], 16))
    return found


def sample_functions(sonde, vmlinux, seed):
    names = [name for name in sonde("probe", "-k", vmlinux, "-F").stdout.split() if "." not in name]
    return random.Random(seed).sample(names, 2 * SAMPLES)


def sample_lines(sonde, vmlinux):
    """Debian's debug package has no source, so -L fails, and names the lines."""
    specs = []
    for function in sample_functions(sonde, vmlinux, 2):
        lines = re.search(r"probed are: 0 (.+)", sonde("probe", "-k", vmlinux, "-L", function, status=None).stderr)
        if lines:
            specs.append(f"{function}:{random.Random(function).choice(lines[1].split())} $vars")
        if len(specs) == SAMPLES:
            break
    return specs


def sites_of(text):
    """[(symbol, offset, {field: {fetch}})]"""
    sites = []
    for _, place, *fields in map(str.split, text.splitlines()):
        fetches = collections.defaultdict(set)
        for name, fetch in (field.split("=", 1) for field in fields):
            fetches[name].add(fetch)
        sites.append((*place.split("+"), fetches))
    return sites


def explain_field(sonde, vmlinux, place, name, ours, theirs):
    if ours and ours <= theirs:
        return "same field"
    if not ours:
        point = sonde("probe", "-k", vmlinux, "-D", f"{place} {name}", status=None)
        if re.search("offset from another value|computes it|per-CPU|several places|size of", point.stderr):
            return "perf reads a computed value as if it were stored"
        if re.search("not stored yet", point.stderr):
            return "perf reads a stack slot before it is written"
        if point.returncode == 0 or re.search("cannot find variable|(out of|is in) scope|optimized out", point.stderr):
            return "perf adds the variables of another function or block"
        return None
    fetch = next(iter(ours)).split(":")[0]
    plain = {other.split(":")[0] for other in theirs}
    if not theirs:
        return "perf lacks a constant" if fetch.startswith("\\") else "perf lacks a value"
    if fetch.startswith("@_text") and all(other.startswith("@") for other in plain):
        return "perf names a static variable by a name that others share"
    if fetch in plain:
        return "perf gives an aggregate no size, or another"
    if any(re.search(r"%\w+", other)[0] in fetch for other in plain if "%" in other):
        return "perf evaluates only the start of a location"
    if re.fullmatch(r"%\w+", fetch) and place.endswith("+0") and all("(%sp)" in other for other in plain):
        return "perf reads a stack slot before it is written"
    # Asked by address, sonde too takes the value after the statements that have no instruction.
    if f"={fetch}:" not in sonde("probe", "-k", vmlinux, "-D", f"{place} {name}", status=None).stdout:
        return "perf reads a parameter after the function's first statements"
    return None


def explain(sonde, vmlinux, symbols, spec, theirs):
    """Yields a reason for each comparison, or None and what could not be explained."""
    ours = sonde("probe", "-k", vmlinux, "-D", spec, status=None)
    if ours.returncode or not theirs.stdout:
        if ours.returncode and not theirs.stdout:
            yield "both refuse", spec
        elif ours.returncode == 0 and "sharing the address" in theirs.stderr:
            yield "perf refuses a line that shares its address", spec
        elif ours.returncode == 0 and re.search(r"location of the '\$|max-bitwidth|don't support", theirs.stderr):
            yield "perf fails when there is no variable, or one that it cannot read", spec
        else:
            yield None, (spec, ours.stderr, theirs.stderr)
        return

    unmatched = sites_of(theirs.stdout)
    for symbol, offset, fields in sites_of(ours.stdout):
        address = min(symbols[symbol]) + int(offset)
        twins = [site for site in unmatched if address - int(site[1]) in symbols[site[0]]]
        unmatched = [site for site in unmatched if site not in twins]
        if not twins:
            yield "perf lacks a site", (spec, symbol, offset)
            continue
        yield "same site", spec
        place = f"{symbol}+{offset}" if symbol != "_text" else hex(address)
        for name in fields.keys() | twins[0][2].keys():
            other = set().union(*(twin[2][name] for twin in twins))
            yield explain_field(sonde, vmlinux, place, name, fields[name], other), (spec, name, fields[name], other)
    for symbol, offset, _ in unmatched:
        if ":" in spec:
            yield "perf also probes where a line goes on", (spec, symbol, offset)
        else:
            yield "perf also probes the split-off part of a function" if ".part." in symbol else None, (spec, symbol)


@pytest.mark.parametrize("kind", ["functions", "lines"])
def test_definitions_agree_with_perf(sonde, perf, vmlinux, symbols, kind):
    specs = ([f"{name} $params" for name in sample_functions(sonde, vmlinux, 1)[:SAMPLES]] if kind == "functions"
             else sample_lines(sonde, vmlinux))
    assert len(specs) == SAMPLES

    def ask_perf(spec):
        return subprocess.run([perf.path, "probe", "-k", vmlinux, "-D", spec], capture_output=True, text=True)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        answers = list(pool.map(ask_perf, specs))
    reasons = collections.defaultdict(list)
    for spec, theirs in zip(specs, answers):
        for reason, detail in explain(sonde, vmlinux, symbols, spec, theirs):
            reasons[reason].append(detail)
    for reason, details in reasons.items():
        print(f"{len(details):5} {reason}, such as {details[:3]}")
    assert not reasons[None]
    assert len(reasons["same site"]) > SAMPLES / 2
    assert len(reasons["perf lacks a site"]) < len(reasons["same site"]) / 10
    assert len(reasons["perf lacks a value"]) < len(reasons["same field"]) / 10


def test_the_scan_agrees_with_the_plain_walk(sonde, vmlinux):
    specs = [f"{name} $params" for name in sample_functions(sonde, vmlinux, 3)[:8]]
    specs += ["file_start_write file", "fls x", "read", "tcp_v?_rcv", "*_write_iter", "include/linux/fs.h:783"]
    for spec in specs:
        scanned, walked = (sonde("probe", "-k", vmlinux, "--max-probes", 9999, "-D", spec, env=env, status=None)
                           for env in ({}, {"SONDE_PLAIN_WALK": 1}))
        assert (scanned.stdout, scanned.stderr) == (walked.stdout, walked.stderr), spec
    assert re.search(r"reading \d of \d{4} ", sonde("probe", "-v", "-k", vmlinux, "-D", "vfs_read").stderr)
