"""The time that a recorder adds to a program."""
import os
import re
import signal
import statistics
import subprocess
import time

from harness import CACHE, SONDE, check_nothing_lost, environment

RECORD = [SONDE, "record", "-g", "-e", "cpu-clock", "-F", 1000, "--"]


def own_seconds(command, cap):
    """What the program prints as "seconds N", or None after `cap`. py-spy may fail as the program ends."""
    with subprocess.Popen(list(map(str, command)), env=environment(CACHE), text=True, start_new_session=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        try:
            said = process.communicate(timeout=cap)[0]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            return None
    check_nothing_lost(command, said)
    if not (printed := re.search(r"^seconds (\S+)$", said, re.MULTILINE)):
        raise RuntimeError(f"{' '.join(process.args)}: status {process.returncode}\n{said[-2000:]}")
    return float(printed[1])


def time_added(recorder, command, budget):
    """Runs it with and without in turns for some `budget` seconds, as its time drifts by more than sonde adds."""
    start, ratios = time.monotonic(), []
    while not ratios or (time.monotonic() - start) * (1 + 1 / len(ratios)) < budget:
        order = ([], recorder) if len(ratios) % 2 else (recorder, [])
        times = {bool(prefix): own_seconds([*prefix, *command], budget if prefix else None) for prefix in order}
        if times[True] is None:
            return f"unfinished after {budget} s, against {times[False]:.2f} s of work"
        ratios.append(times[True] / times[False] - 1)
    if len(ratios) == 1:
        return f"{ratios[0]:.1%} (one pair)"
    low, middle, high = statistics.quantiles(ratios, method="inclusive")
    return f"{middle:.1%} (quartiles {low:.1%} and {high:.1%} of {len(ratios)} pairs)"
