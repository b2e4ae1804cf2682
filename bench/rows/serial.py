"""The share of the work that more cores would not speed up, from sonde's profile of itself."""
from harness import SONDE, row, run
from recordings import recording

FLAT = ("report", "--stdio", "--no-children", "-g", "none")
# A pool's tasks run side by side, but for these, and for the time in which they wait for a lock.
TASK, SERIAL_TASKS = "work", {"window_read", "emit_in_turn", "mutex_lock"}
IDLE = "await"


def serial_share(*command):
    run(SONDE, "record", "-g", "-e", "cpu-clock", "-F", 5000, "--",
        "sh", "-c", '"$@" >/dev/null 2>&1', "sh", SONDE, *command)
    serial = parallel = 0
    for line in run(SONDE, "export", "--format", "folded", "-o", "-").splitlines():
        stack, _, weight = line.rpartition(" ")
        frames = {frame.removesuffix("_[i]") for frame in stack.split(";")}
        if TASK in frames and not frames & SERIAL_TASKS:
            parallel += int(weight)
        elif IDLE not in frames:
            serial += int(weight)
    assert parallel, "no sample is in a pool's task: sonde must be built with debug information"
    return f"{100 * serial / (serial + parallel):.1f}%"


@row("serial-share", "The share of CPU time that is serial, node, 10 M samples", target="under 5%")
def _():
    path = recording("node-10m")
    commands = {"flat report": FLAT, "call tree": ("report", "--stdio"), "script": ("script", "--no-inline")}
    return {"sonde": "; ".join(f"{name} {serial_share(*command, '-i', path)}" for name, command in commands.items())}
