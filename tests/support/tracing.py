"""Reads what `sonde trace` prints."""
import json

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
