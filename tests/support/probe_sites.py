"""Checks that probes leave a program's results alone and count exactly, on the host and in each guest."""
import collections
import itertools
import json
import random
import re

from support.disassembly import functions, objdump, output
from support.probes import options, parse_hits

TRACEFS = "/sys/kernel/tracing"


def instructions_of(program, section, tool):
    return {address: text.split()[0] for address, (_, text) in objdump(program, "-j", section, tool=tool).items()}


def add_lines(run, text):
    """Many sites of one event are added and removed much sooner than as many events."""
    run("sh", "-ec", f'while read -r line; do printf "%s\\n" "$line" >>{TRACEFS}/uprobe_events; done', input=text)


def check_every_instruction(resolver, sonde, run, program, group, tool="objdump"):
    """`resolver` is a sonde on the host. Returns the mnemonics that it refused."""
    listing = instructions_of(program, "probed", tool)
    runs = {min(listing) + int(offset): int(count)
            for offset, count in map(str.split, run(program, "steps").stdout.splitlines())}
    lines, refused = {}, set()
    for address, mnemonic in listing.items():
        result = resolver("probe", "-x", program, "-D", f"{group}:all={address:#x}", status=None)
        if result.returncode == 0:
            lines[address] = result.stdout
            continue
        assert re.search("cannot probe the instruction '|cannot tell whether", result.stderr), result.stderr
        if "cannot probe" in result.stderr:
            refused.add(mnemonic)
        if other := re.search(r"(\w+)(\+\d+)? runs exactly as often", result.stderr):
            start = int(re.search(rf"(\w+) T {other[1]}\n", output("nm", program))[1], 16)
            assert runs[start + int(other[2] or 0)] == runs[address], result.stderr

    expected = run(program).stdout
    try:
        add_lines(run, "".join(lines.values()))
        assert sonde("stat", "-e", f"{group}:all", program).stdout == expected
        profile = run("cat", f"{TRACEFS}/uprobe_profile").stdout
    finally:
        sonde("probe", "-d", f"{group}:all")
    counts = [int(line.split()[-1]) for line in profile.splitlines() if line.split()[0] == str(program)]
    assert dict(zip(lines, counts)) == {address: runs[address] for address in lines}
    assert sum(map(bool, counts)) > len(listing) / 2
    return refused


def check_every_line(sonde, run, program):
    names = ["fill", "mix", "scale", "fold"]
    result = sonde("stat", "-x,", *options(names + [f"{name}_lines={name};*" for name in names]), program)
    assert result.stdout == run(program).stdout
    assert all(re.search(rf"^3,,\w+:{name},", result.stderr, re.MULTILINE) for name in names), result.stderr


def check_moved(sonde, run, program, names, register):
    result = sonde("record", "-o", "hits.data", *options(f"{name} n={register}:s64" for name in names), program)
    assert result.stdout == run(program).stdout
    assert parse_hits(sonde("script", "-i", "hits.data").stdout) == {
        name: [{"n": n} for n in range(100)] for name in names}


def check_string_functions(sonde, run, program):
    expected = run(program).stdout
    rooms = {name: int(address) for name, address, _ in map(str.split, expected.splitlines())}
    result = sonde("record", "-o", "hits.data", *options(f"{name} first=$arg1:u64" for name in rooms), program)
    assert result.stdout == expected
    found = parse_hits(sonde("script", "-i", "hits.data").stdout)
    assert {name: collections.Counter(hit["first"] for hit in found.get(name, []))[room]
            for name, room in rooms.items()} == dict.fromkeys(rooms, 20)


def check_cheap_against_exact(resolver, sonde, run, command, group, registers, count, seed=1, among=""):
    """Probes random functions at their first instruction and where sonde chooses, with random fields.

    Returns how many of the functions that had moved were called.
    """
    program, chooser = command[0], random.Random(seed)
    fetches = [form.format(name) for name in registers for form in ["{}:x64", "{}:x32", "{}:x8"]]
    fetches += ["$stack0:x64", "+8(%sp):x64", f"+0({registers[0]}):x32", f"+8({registers[1]}):x64"]
    names = sorted({address: name for name, address in functions(program).items()
                    if name.isidentifier() and re.search(among, name)}.values())
    specs = []
    for number, name in enumerate(chooser.sample(names, min(count, len(names)))):
        first, second = chooser.sample(fetches, 2)
        specs += [f"{group}:{kind}{number}={name}{offset} id=\\{number}:u32 a={first} b={second}"
                  for kind, offset in [("exact", "+0"), ("cheap", "")]]
    defined = {}
    for spec in specs:
        result = resolver("probe", "-x", program, "--no-inlines", "-D", spec, status=None)
        defined[spec] = result.stdout.splitlines()
    lines = []
    for exact, cheap in zip(specs[::2], specs[1::2]):
        places = [[line.split()[1] for line in defined[spec]] for spec in (exact, cheap)]
        if places[0] and places[0] != places[1]:
            lines += defined[exact] + defined[cheap]
    # Sites that have the same types can be one event.
    text = "".join(re.sub(r"(exact|cheap)\d+", lambda kind: kind[1] + "_".join(re.findall(r":(x\d+)", line)), line, 1)
                   + "\n" for line in lines)
    try:
        add_lines(run, text)
        sonde("record", "-o", "hits.data", "-e", f"{group}:*", "--", *command, env={"SONDE_THREADS": "1"})
    finally:
        sonde("probe", "-d", f"{group}:*")
    seen = {"exact": collections.Counter(), "cheap": collections.Counter()}
    for kind, values in re.findall(r":(exact|cheap)\w+: +\(\w+\) (.*)", sonde("script", "-i", "hits.data").stdout):
        seen[kind][values] += 1
    assert seen["exact"] == seen["cheap"], (seen["exact"] - seen["cheap"], seen["cheap"] - seen["exact"])
    return len({values.split()[0] for values in seen["cheap"]})


MOVED_ON_X86 = ["skipped_as_jump", "skipped_as_branch", "skipped_as_call", "skipped_as_nop", "taken_for_return",
                "taken_for_popf", "ignored_vector", "ignored_lock", "ignored_segment", "saves_flags"]


def check_busy_probes(sonde, program, calls):
    """Returns what sonde says with -v. Few of these hits come from the kernel's own samples."""
    spec = r"take kind order->low order->next->wide at=order->next->next->low seven=\7:u8"
    result = sonde("trace", "-v", "--json", "--probe", spec, "--latency", "timed kind",
                   "--by", "event,pid,tid,kind,low,wide,at,seven", program, "together", calls)
    summary = json.loads(result.stdout.splitlines()[-1])
    threads = [tuple(map(int, line.split())) for line in re.findall(r"^thread (.*)", result.stderr, re.MULTILINE)]
    expected = collections.Counter()
    for (pid, tid), kind in itertools.product(threads, range(-2, 2)):
        expected["take", pid, tid, kind, kind * 3, kind << 40, kind * 3, 7] = calls // 4
        expected["timed", pid, tid, kind, None, None, None, None] = calls // 4
    keys = ["event", "pid", "tid", "kind", "low", "wide", "at", "seven"]
    assert len(threads) == 4 and summary["lost"] == 0
    found = collections.Counter({tuple(map(row.get, keys)): row["count"] for row in summary["rows"]})
    assert found == expected, (found - expected, expected - found, result.stderr)
    return result.stderr


def check_two_runs_apart(run, sonde_path, program):
    """One run is still attached, with eBPF, while the other's program runs."""
    script = """
        mkfifo go done
        "$0" trace --json -x "$1" --latency timed sh -c 'read line <go; "$0" together 4000; echo >done' "$1" &
        "$0" trace --json -x "$1" --latency timed sh -c '"$0" together 4000; echo >go; read line <done' "$1"
        wait"""
    summaries = map(json.loads, run("sh", "-c", script, sonde_path, program).stdout.splitlines())
    assert [(summary["rows"][0]["count"], summary["unpaired"]) for summary in summaries] == [(16000, 0)] * 2
