"""Checks that probes leave a program's results alone and count exactly, on the host and in each guest."""
import collections
import re

from support.disassembly import objdump, output
from support.probes import options, parse_hits

TRACEFS = "/sys/kernel/tracing"


def instructions_of(program, section, tool):
    return {address: text.split()[0] for address, (_, text) in objdump(program, "-j", section, tool=tool).items()}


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
        run("sh", "-ec", f"while read -r line; do echo $line >>{TRACEFS}/uprobe_events; done",
            input="".join(lines.values()))
        assert sonde("stat", "-e", f"{group}:all", program).stdout == expected
        profile = run("cat", f"{TRACEFS}/uprobe_profile").stdout
    finally:
        sonde("probe", "-d", f"{group}:all")
    counts = [int(line.split()[-1]) for line in profile.splitlines() if line.split()[0] == str(program)]
    assert dict(zip(lines, counts)) == {address: runs[address] for address in lines}
    assert sum(map(bool, counts)) > len(listing) / 2
    return refused


def check_every_line(sonde, run, program):
    functions = ["fill", "mix", "scale", "fold"]
    result = sonde("stat", "-x,", *options(functions + [f"{name}_lines={name};*" for name in functions]), program)
    assert result.stdout == run(program).stdout
    assert all(re.search(rf"^3,,\w+:{name},", result.stderr, re.MULTILINE) for name in functions), result.stderr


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


MOVED_ON_X86 = ["skipped_as_jump", "skipped_as_branch", "skipped_as_call", "skipped_as_nop", "taken_for_return",
                "taken_for_popf", "ignored_vector", "ignored_lock", "ignored_segment", "saves_flags"]
