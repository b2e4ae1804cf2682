"""Writes recordings of counts as `perf stat record` does."""
from support.perfdata import IDENTIFIER, SOFTWARE, Event, Recording, padded

BOTH_TIMES = 3
ANY = -1


def counted(name, config, type=SOFTWARE):
    return Event(name, type, config, IDENTIFIER, period=0, read_format=BOTH_TIMES, flags=0)


class Counts(Recording):
    """On a machine whose CPUs 0 to 3 are two cores of socket 0, and whose CPUs 4 and 5 are one of socket 1."""

    def __init__(self, *events, cpus=(ANY,), threads=((ANY, ""),), terms=((0, 1), (1, 0), (2, 1)), **options):
        super().__init__(*events, cmdline=("perf", "stat", "record"), **options)
        self.features[7] = self.pack("II", 6, 6)
        self.features[13] = (self.strings("0-3", "4-5") + self.strings("0-1", "2-3", "4-5")
                             + self.pack("12I", 0, 0, 0, 0, 1, 0, 1, 0, 0, 1, 0, 1)
                             + self.strings("0-3", "4-5") + self.pack("6I", *[0] * 6))
        self.features[14] = self.pack("I", 2) + b"".join(
            self.pack("IQQ", node, 1000, 500) + self.string(text) for node, text in enumerate(["0-1", "2-5"]))
        self.record(73, self.pack("Q", len(threads)) + b"".join(
            self.pack("q", tid) + name.encode().ljust(16, b"\0") for tid, name in threads))
        listed = cpus if isinstance(cpus, bytes) else self.pack(f"HH{len(cpus)}h", 0, len(cpus), *cpus)
        self.record(74, listed + bytes(-len(listed) % 8))
        self.record(75, self.pack("Q", len(terms)) + b"".join(self.words(term) for term in terms))

    def strings(self, *texts):
        return self.pack("I", len(texts)) + b"".join(map(self.string, texts))

    def unit(self, event, name, scale):
        self.record(78, self.words([0, self.id_of(event)]) + padded(name, 24))
        self.record(78, self.words([1, self.id_of(event)]) + self.pack("d16x", scale))

    def count(self, event, value, enabled=1000, running=1000, cpu=ANY, thread=0):
        self.record(76, self.pack("QiI3Q", self.id_of(event), cpu, thread, value, enabled, running))

    def end_round(self, time, final=True):
        self.record(77, self.words([final, time]))


def machine_counts(**options):
    """Two intervals of two events on every CPU. The second event ran for half the time."""
    rec = Counts(counted("cpu-clock", 0), counted("faults", 2), cpus=range(6), terms=((0, 1), (1, 1000), (2, 1)),
                 **options)
    rec.unit(0, "msec", 1e-6)
    for second in 1, 2:
        for cpu in range(6):
            rec.count(0, second * 10**9, second * 10**9, second * 10**9, cpu)
            rec.count(1, second * second * 10**cpu, second * 1000, second * 500, cpu)
        rec.end_round(second * 10**9, final=False)
    return rec
