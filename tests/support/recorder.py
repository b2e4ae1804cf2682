"""Drives tests/programs/puppet.c and a running recorder, and reads recordings back through perf."""
import os
import re
import signal
from collections import Counter, namedtuple

from support.report import folded_stacks

EVERY_FAULT = ("-e", "page-faults:u", "-c", "1")
# The kernel's dump takes 64 KB of a ring for each sample. Bursts of up to this many fit however late we drain.
BURST = 40

Sample = namedtuple("Sample", "comm pid tid event frames")


def one_cpu():
    """Each CPU counts towards its own period, so an exact number of samples needs a single one."""
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])


def order(puppet, text):
    """Has a puppet that was started with `run.start` carry out an order, and returns its answer."""
    puppet.stdin.write(text + "\n")
    puppet.stdin.flush()
    return int(puppet.stdout.readline().split()[1])


class Controlled:
    """A recorder with a control channel. It is sampling, unless told `-D -1`, once this has been constructed."""

    def __init__(self, sonde, *args, **options):
        commands, self._commands = os.pipe()
        self._acks, acks = os.pipe()
        self.process = sonde.start("record", f"--control=fd:{commands},{acks}", *args,
                                   pass_fds=(commands, acks), **options)
        os.close(commands)
        os.close(acks)
        self.tell("ping")

    def tell(self, command):
        os.write(self._commands, command.encode() + b"\n")
        assert os.read(self._acks, 5) == b"ack\n\0", self.process.stderr.read()

    def finish(self, how=signal.SIGINT, status=None):
        """Ends it with a signal, or waits for it if `how` is None. Returns its stderr."""
        if how:
            self.process.send_signal(how)
        self.process.wait(120)
        errors = self.process.stderr.read()
        os.close(self._commands)
        os.close(self._acks)
        assert self.process.returncode == (-how if how and status is None else status or 0), errors
        assert "Sanitizer" not in errors, errors
        return errors


def samples(tool, path="perf.data"):
    """The samples as `tool script` shows them, with the names of their frames from the innermost on."""
    text = tool("script", "-f", "-i", path, "--no-inline", "--max-stack", "1000",
                "-F", "comm,pid,tid,event,ip,sym").stdout
    found = []
    for line in text.splitlines():
        if head := re.match(r" *(\S.*?) +(-?\d+)/(-?\d+) +(\S+): *(?:[0-9a-f]+ (.*))?$", line):
            comm, pid, tid, event, leaf = head.groups()
            found.append(Sample(comm, int(pid), int(tid), event, [leaf.strip()] if leaf else []))
        elif line.strip():
            found[-1].frames.append(line.split(None, 1)[1].strip())
    return found


def leaves(tool, path="perf.data", event=None):
    """How many samples each function has."""
    return Counter(sample.frames[0] for sample in samples(tool, path)
                   if sample.frames and event in (None, sample.event))


def attrs(perf, path="perf.data"):
    """{event: its attr as text}, in the file's order."""
    return dict(line.split(": ", 1) for line in perf("evlist", "-f", "-v", "-i", path).stdout.splitlines()
                if not line.startswith("#"))


def folded(sonde, path="perf.data"):
    """{stack as a tuple from the comm to the leaf: weight}"""
    return dict(folded_stacks(sonde, path, "--no-inline", "-f"))


def weight(stacks, *frames):
    """The total of the stacks that have all these frames."""
    return sum(value for stack, value in stacks.items() if all(frame in stack for frame in frames))
