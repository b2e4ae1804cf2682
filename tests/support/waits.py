"""What `record --wall` must tell of programs/wait_causes.c, on any kernel."""
import collections
import re

from support import PROGRAMS, perfdata as pd

BLOCKED = 0x50deba1700000000
WAYS = ("workers", "mutex", "fifo", "select", "poll", "epoll", "timer")
Wait = collections.namedtuple("Wait", "weight waiter waited_on waker waker_comm holder")


def line_of(text):
    lines = (PROGRAMS / "wait_causes.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def waits(sonde, *options):
    """The sleeps, heaviest first."""
    text = sonde("report", "--stdio", "--no-children", "-g", "none", "-t", "|", "--fields",
                 "period," + ",".join(Wait._fields[1:]), "--sort", ",".join(Wait._fields[1:]), *options).stdout
    rows = [[cell.strip() for cell in line.split("|")] for line in text.splitlines() if line and line[0] != "#"]
    found = [Wait(int(weight), *rest) for weight, *rest in rows]
    return sorted((wait for wait in found if wait.waited_on not in ("[a CPU]", "[running]")), reverse=True)


def heaviest(found, function):
    return next(wait for wait in found if wait.waiter.startswith(function + " "))


def check_causes(sonde, output):
    found = waits(sonde)
    queued = [wait for wait in found if wait.waited_on == "cache.shards[2].guard"]
    held = sum(wait.weight for wait in queued
               if wait.holder == f"end_update (wait_causes.c:{line_of('the holder')})")
    assert held >= 0.5 * sum(wait.weight for wait in queued) > 0, queued
    assert {wait.waiter for wait in queued} == {f"await_cache (wait_causes.c:{line_of('the waiter')})"}
    assert any(wait.waker.startswith("await_cache") and wait.holder.startswith("end_update") for wait in queued)

    port = re.search(r"port (\d+)", output)[1]
    for function, name in {"await_read": "/.*/orders", "await_select": "eventfd", "await_listed": "socket backend.sock",
                           "await_epoll": f"TCP to 127.0.0.1:{port}"}.items():
        own = [wait for wait in found if wait.waiter.startswith(function + " ")]
        wakers = {f"end_descriptor (wait_causes.c:{line_of('write(writer')})"}
        if "TCP" in name:
            wakers.add("[the network]")  # a busy kernel leaves even the loopback's packets to a thread of its own
        ends = [(wait.waker in wakers, wait.holder) for wait in own if re.fullmatch(name, wait.waited_on)]
        assert ends == [(True, "-")], own
    assert heaviest(found, "await_timer")[2:5] == ("[time]", "[a timer]", "-")
    assert heaviest(found, "await_job")[2:4] == ("has_jobs", "[the exit of wait_causes]")


def made_up_recording(rng):
    """Waits with causes of every kind, some of them damaged. Each weighs 1000 ns."""
    def numbers(*values):
        return b"".join(bytes([value >> 7 * i & 127 | 128 for i in range(9)] + [value >> 63]) for value in values)

    rec = pd.Recording(pd.Event("wall-clock", sample_type=pd.Event.sample_type | pd.RAW, config1=3))
    for time in range(2000, 102000, 1000):
        chains = [[pd.USER, rng.getrandbits(40)][:rng.choice((0, 1, 2))] for _ in range(2)]
        raw = rec.pack(f"3I{sum(map(len, chains))}Q", 0x31434e53, *map(len, chains), *sum(chains, []))
        raw += numbers(rng.randrange(14), rng.randrange(10), rng.randrange(16), rng.randrange(3), rng.getrandbits(64))
        raw += b"%s\x1b[2J\0" + 2 * (numbers(7, rng.choice((7, 8)), time) + b"%n\0")
        if rng.random() < 0.3:
            at = rng.randrange(len(raw))
            raw = raw[:at] + rng.choice((b"", b"\xff" * 4 + raw[at + 4:]))
        rec.sample(7, BLOCKED, time=time, period=1000, callchain=[pd.USER, BLOCKED, 0x1000], raw=raw)
    return rec
