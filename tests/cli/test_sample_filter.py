"""--filter on the commands that read samples, against a model of a made-up recording."""
import random
import struct

import pytest

from support import perfdata
from support.report import folded_stacks, totals
from support.tracing import counts

FILTERS = {
    "size > 500 && comm == alpha": lambda hit: hit.get("size", 0) > 500 and hit["comm"] == "alpha",
    'name ~ "b*" || period >= 900':
        lambda hit: hit.get("name", "").startswith("b") or ("size" not in hit and hit["period"] >= 900),
    "!(size & 1) && cpu != 2": lambda hit: not hit.get("size", 0) & 1 and hit["cpu"] != 2,
    "event == cpu-clock && pid == 11 && dso == second":
        lambda hit: "size" not in hit and hit["pid"] == 11 and hit["ip"] > 0x2000,
}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Large enough for several workers."""
    rng = random.Random(1)
    file = perfdata.Recording(perfdata.Event(), perfdata.Event(
        "shop:order", perfdata.TRACEPOINT, 1, perfdata.Event.sample_type | perfdata.RAW,
        fields=[("int size", 8, 4, 1), ("char name[8]", 12, 8, 1)], print_format='"%d", REC->size'))
    names, hits = {10: "alpha", 11: "beta"}, []
    for pid, name in names.items():
        file.comm(pid, name)
        file.mmap(pid, 0x1000, 0x1000, "/absent/first")
        file.mmap(pid, 0x2000, 0x1000, "/absent/second")
    for time in range(1, 30_000):
        hit = {"pid": rng.choice((10, 11)), "ip": rng.choice((0x1100, 0x2100)),
               "cpu": rng.randrange(4), "period": rng.randrange(1, 1000)}
        fields = {"size": rng.randrange(-100, 1000), "name": rng.choice(("apple", "bean"))} if time % 2 else {}
        file.sample(**hit, time=time, event=time % 2,
                    raw=struct.pack("8xi8s", fields["size"], fields["name"].encode()) if fields else b"")
        hits.append(hit | fields | {"comm": names[hit["pid"]], "time": time})
    path = tmp_path_factory.mktemp("filter") / "perf.data"
    file.write(path)
    return path, hits


@pytest.mark.threads
@pytest.mark.parametrize("text", FILTERS)
def test_every_command_keeps_the_same_samples(sonde, model, text):
    data, hits = model
    kept = list(filter(FILTERS[text], hits))
    assert 0 < len(kept) < len(hits)
    times = sonde("script", "-i", data, "-F", "time", "--ns", "--filter", text).stdout.split()
    assert [int(time[2:-1]) for time in times] == [hit["time"] for hit in kept]
    assert sum(totals(sonde, data, "comm", "--filter", text).values()) == sum(hit["period"] for hit in kept)
    assert sum(counts(sonde, "event", "-i", data, "--filter", text).values()) == len(kept)


def test_filters_add_up_and_reach_exports(sonde, model):
    data, hits = model
    stacks = folded_stacks(sonde, data, "-e", "shop:order", "--filter", "size < 0", "--filter", "name == bean")
    kept = [hit for hit in hits if hit.get("size", 0) < 0 and hit["name"] == "bean"]
    assert sum(weight for _, weight in stacks) == sum(hit["period"] for hit in kept)


@pytest.mark.parametrize("command", ["report", "script", "annotate"])
def test_a_filter_that_cannot_apply_is_refused(sonde, model, command):
    assert "did you mean 'size'" in sonde.fails(command, "-i", model[0], "--filter", "sise > 1")
    assert "is a number" in sonde.fails(command, "-i", model[0], "--filter", "size ~ 'a*'")
    assert "bad filter" in sonde.fails(command, "-i", model[0], "--filter", "size >")


def test_record_counts_do_not_ignore_a_filter(sonde, model):
    assert "takes no --filter" in sonde.fails("report", "-i", model[0], "--stats", "--filter", "size > 1")
