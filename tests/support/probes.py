"""Fires probes and reads back what they saw."""
import collections
import re
from pathlib import Path

import pytest

from support import PROGRAMS

UPROBE_EVENTS = Path("/sys/kernel/tracing/uprobe_events")


def variants(*rows):
    """Parameters "cc, flags". The first two also run under the sanitizers."""
    return [pytest.param(row.split()[0], row.split()[1:], id=row, marks=[pytest.mark.unsanitized] * (index >= 2))
            for index, row in enumerate(rows)]


def line_of(source, mark):
    """ "FILE:LINE" of the line of a test program that has the comment "line of MARK"."""
    lines = (PROGRAMS / source).read_text().splitlines()
    return f"{source}:{next(number for number, line in enumerate(lines, 1) if f'line of {mark} ' in line)}"


def parse_hits(text):
    """{event: [{field: value}]} from the text of `script`. Names lose their group."""
    hits = collections.defaultdict(list)
    for event, rest in re.findall(r"\w+:(\w+): +\([^)]*\)(.*)", text):
        hits[event].append({name: value[1:-1] if value.startswith('"') else int(value, 0)
                            for name, value in re.findall(r'(\w+)=("[^"]*"|-?\w+)', rest)})
    return dict(hits)


def options(specs):
    return [word for spec in specs for word in ("--probe", spec)]


def hits(sonde, command, *specs, extra=()):
    sonde("record", "-o", "hits.data", *extra, *options(specs), "--", *command)
    return parse_hits(sonde("script", "-i", "hits.data").stdout)


def traced(sonde, command, *specs):
    """The fields of each hit, as `trace` prints them."""
    return [line.partition(": ")[2] for line in sonde("trace", *options(specs), *command).stdout.splitlines()]


def counts(sonde, command, *specs, extra=()):
    """{event: hits}. Names lose their group."""
    text = sonde("stat", "-x,", *extra, *options(specs), "--", *command).stderr
    return {name: int(count) for count, name in re.findall(r"^(\d+),,\w+:(\w+),", text, re.MULTILINE)}


def probes_of(program):
    """The kernel's lines for the probes in a file."""
    return [line for line in UPROBE_EVENTS.read_text(errors="replace").splitlines() if f" {program}:" in line]


# For probe_values.c: a spec, and the fields of its one hit.
VALUES = {
    "members=handle order->id order->name:string order->tag:string order->grid[1][2] order->count order->low "
    "other=order->next->id far=order->next[0].name:string letter=order->name[1]":
        {"id": 7, "name": "first", "tag": "tag", "grid": -6, "count": 0x1234, "low": 0x34, "other": 8,
         "far": "second", "letter": ord("i")},
    "scalars=handle number byte colour low=number:u8 signed=byte:s hex=order->id:x":
        {"number": -7_000_000_000, "byte": 200, "colour": -2, "low": -7_000_000_000 & 0xff, "signed": -56, "hex": 7},
    "bits=handle order->small order->wide order->negative cast=order->count:b4@4/32":
        {"small": 5, "wide": 700_000, "negative": -7, "cast": 3},
    "globals=handle total table[2] banner:string motto:string origin.second raw=@total":
        {"total": 1234567, "table": 30, "banner": "banner", "motto": "motto", "second": -2, "raw": 1234567},
    f"local={line_of('probe_values.c', 'doubled')} doubled": {"doubled": 14},
    "records=by_value pair.first pair.second pair.third large.words[4] after":
        {"first": 7, "second": -7, "third": 99, "words": 7, "after": 11},
    "stacked=many a h ninth tenth": {"a": 1, "h": 8, "ninth": 63, "tenth": -7},
    "address_taken taken": {"taken": 77},
    "packed tight->before tight->across": {"before": 3, "across": 70_000_000},
    "floating after": {"after": 13},
    f"constant={line_of('probe_values.c', 'answer')} answer": {"answer": -42},
    "handle%return result=$retval": {"result": -14},
    "successor%return $retval->id $retval->name:string": {"id": 8, "name": "second"},
    "loop_first rounds": {"rounds": 7},
}


def check_values(sonde, program):
    found = hits(sonde, [program], *VALUES)
    events = [re.match(r"\w+", spec)[0] + ("__return" if "%return" in spec else "") for spec in VALUES]
    assert found.keys() == set(events), found
    for event, fields in zip(events, VALUES.values()):
        assert found[event] == [fields], f"{event}: {found[event]}, expected {fields}"


def check_strings(sonde, program):
    """For probe_strings.cc."""
    found = hits(sonde, [program], "take owned:string view:string", "head%return text=$retval:string")
    assert found == {
        "take": [{"owned": "short", "view": "xxx"},
                 {"owned": "a text that is too long to be kept in the object", "view": ""},
                 {"owned": "a^@b", "view": "x" * 512 + "..."}],
        "head__return": [{"text": "xx"}]}, found
