"""Reads what `sonde trace` prints."""
import json
import re

from support.privileges import TRACEFS


def hits(sonde, *args, **options):
    return [json.loads(line) for line in sonde("trace", "--json", *args, **options).stdout.splitlines()]


def rows(sonde, *args, **options):
    """The rows of a summary that lost nothing."""
    summary = sonde.json("trace", "--json", *args, **options)
    assert summary["lost"] == 0
    return summary["rows"]


def counts(sonde, key, *args, **options):
    return {row[key]: row["count"] for row in rows(sonde, "--by", key, *args, **options)}


def probes_on(program):
    return [line for line in (TRACEFS / "uprobe_events").read_text().splitlines() if f" {program}:" in line]


def ticks_among_relatives(sonde, program, depth):
    """What stat, record and trace count of the 50 calls of generations.c, each with its standard error."""
    command = ["--", program, depth, 50]
    stat = sonde("stat", "--probe", "tick", *command).stderr
    yield int(re.search(r"(\d+) +probe_\w+:tick", stat)[1]), stat
    said = sonde("record", "--probe", "tick", *command).stderr
    yield len(sonde("script", "-F", "tid").stdout.split()), said
    traced = sonde("trace", "--probe", "tick", *command)
    yield traced.stdout.count(" tick\n"), traced.stderr


def assert_within_bounds(found, text):
    """Each row's durations lie between those that the program measured inside and around its call `n`."""
    known = {n: (least, most) for n, least, most in (map(int, line.split()) for line in text.splitlines())}
    for row in found:
        least, most = known[row["n"]]
        assert least <= row["min"] <= row["max"] <= most, (row, least, most)


def assert_paths_are_those_of_proc(found, text):
    """`text` is what descriptor_calls.c expects."""
    expected = {int(offset): path or None for offset, _, path in (line.partition(" ") for line in text.splitlines())}
    assert len(expected) == 17
    assert {hit["offset"]: hit["path"] for hit in found if hit["offset"] in expected} == expected
