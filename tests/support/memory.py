"""Synthetic recordings of memory accesses, and what the memory reports print."""
import random
import re

from support.perfdata import (ADDR, CPU, DATA_PAGE_SIZE, DATA_SRC, IP, PERIOD, PHYS_ADDR, TID, TIME, WEIGHT_STRUCT,
                              Event, Recording)

LOAD, STORE = 2, 4
UNKNOWN, HIT, MISS, L1, LFB, L2, L3, RAM, FAR_RAM, _, FAR_CACHE, _, IO, UNCACHED = (32 << bit for bit in range(14))
SNOOP_NONE, SNOOP_HIT, HITM, PEER, REMOTE, LOCKED = 1 << 20, 1 << 21, 1 << 23, 1 << 39, 1 << 37, 1 << 25
LOCAL_HITM = LOAD | L3 | HIT | HITM
CODE, HEAP = 0x400000, 0x10000000


def accesses(pids=(1,)):
    """A recording with no samples yet, of processes that have CODE and HEAP on a machine with four CPUs."""
    fields = IP | TID | TIME | ADDR | CPU | PERIOD | DATA_SRC | WEIGHT_STRUCT | PHYS_ADDR | DATA_PAGE_SIZE
    rec = Recording(Event("loads", 4, 0x1cd, fields))
    rec.features[14] = rec.pack("IIQQ", 1, 0, 1, 1) + rec.string("0-3")
    for pid in pids:
        rec.comm(pid, "app", time=1)
        rec.mmap(pid, CODE, 0x10000, "/nowhere/app", time=2)
        rec.mmap(pid, HEAP, HEAP, "//anon", offset=HEAP, time=2, prot=3)
    return rec


def any_levels(rng):
    """A driver's levels. Each has one number and distance, since perf's rows tell only the old flags apart."""
    return [level | rng.choice([0, 1, 2, 3, 11, 12, 13, 15]) << 33
            | (REMOTE | rng.randrange(2) << 43 if level in (FAR_RAM, FAR_CACHE) else 0)
            for level in (UNKNOWN, L1, LFB, L2, L3, FAR_RAM, FAR_CACHE, IO, UNCACHED)] + [RAM]


def any_source(rng, levels):
    return (rng.choice([LOAD, LOAD, LOAD, STORE, 1]) | rng.choice(levels) | rng.choice([HIT, HIT, HIT, MISS])
            | rng.choice([SNOOP_NONE, SNOOP_HIT, HITM, PEER]) | rng.choice([0, 0, LOCKED])
            | rng.choice([1, 0x0a, 0x1a, 0x24]) << 26 | rng.choice([1, 2, 4]) << 40)


def random_accesses(count, seed, lines=12, sites=6):
    """Each site in the code touches one offset, in a few ways. A tenth of the accesses are scattered."""
    rng, rec = random.Random(seed), accesses()
    levels = any_levels(rng)
    kinds = [[any_source(rng, levels) for _ in range(3000 // sites)] for _ in range(sites)]
    for number in range(count):
        site = rng.randrange(sites)
        scattered = rng.random() < 0.1
        address = HEAP + 64 * rng.randrange(1 << 20 if scattered else lines) + site % 8 * 8
        source = LOAD | RAM | HIT if scattered else rng.choice(kinds[site])
        weight = int(rng.expovariate(1 / 40)) | rng.randrange(3) << 32 | rng.randrange(2) << 48
        rec.sample(1, CODE + 16 * site, tid=1, time=10 + number, cpu=rng.randrange(4), period=1000, addr=address,
                   data_src=source, weight=weight, phys_addr=address % (1 << 20), page_size=rng.choice([4096, 1 << 21]))
        if number % 10000 == 9999:
            rec.round()
    return rec


def totals(text):
    """The figures at the top of `c2c report`."""
    return re.findall(r"^  (\w.*?) +: +([\d.]+%?)$", text, re.M)


def c2c_tables(text):
    """The rows of the table of lines, and for each line's address the rows of its offsets, as lists of words."""
    table, pareto = text.partition("Shared Data Cache Line Table")[2].split("Shared Cache Line Distribution Pareto")
    lines = [row.split() for row in table.splitlines() if re.match(r" +\d+ +0x", row)]
    offsets = {}
    for row in pareto.splitlines():
        if re.match(r"( +\d+){6} +0x", row):
            rows = offsets[row.split()[6]] = []
        elif re.match(r" +[\d.]+%", row):
            rows.append(row.split())
    return lines, offsets


def assert_same_c2c_figures(ours, theirs):
    """Takes the text of sonde's `c2c report`, and of perf's."""
    assert len(totals(ours)) >= 44
    assert totals(ours) == totals(theirs)
    their_lines, their_offsets = c2c_tables(theirs)
    our_lines, our_offsets = c2c_tables(ours) if "Pareto" in ours else ([], {})
    # perf also has the node and the count of physical addresses.
    assert sorted(row[1:21] for row in our_lines) == sorted([row[1], *row[4:]] for row in their_lines)
    for address, offsets in our_offsets.items():
        expected = sorted(row[:6] + row[8:14] for row in their_offsets[address])
        assert len(offsets) == len(expected)
        for our, their in zip(sorted(offsets), expected):
            assert our[:7] + our[10:12] == their[:7] + their[10:12]
            assert all(abs(int(a) - int(b)) <= 1 for a, b in zip(our[7:10], their[7:10]))
