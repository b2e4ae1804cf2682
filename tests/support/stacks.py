"""Reading the stacks of a recording, and what those of tests/programs/stack_shapes.c must be."""
import re
from collections import Counter

from support.report import folded_stacks

NO_FRAME_POINTERS = ("-fomit-frame-pointer", "-fno-builtin")

# Patterns for the whole stack of a sample in spin().
MAIN = r"_start;__libc_start_main[^;]*;(?:[^;]+;)?main"
SIGNAL = r"interrupted;(?:[^;]+;){2,4}handler;burn;spin"
TRUE_STACKS = {
    "sparse": rf"{MAIN};sparse;frame_40k;burn;spin",
    "deep": rf"{MAIN};deep;(?:nest;){{900}}burn;spin",
    "deeper": rf"{MAIN};deeper;(?:nest;){{6000}}burn;spin",
    "signalled": rf"{MAIN};signalled;{SIGNAL}",
    "alternate": rf"{MAIN};alternate;{SIGNAL}",
    "threads": r"[^;\[]+;[^;]+;thread_body;sparse;frame_40k;burn;spin",
    "coroutine": r"[^;\[]+;coroutine_body;sparse;frame_40k;burn;spin",
    "jit": rf"{MAIN};jit;[^;]+;burn;spin",
}
# The same for the shapes of tests/programs/foreign_frames.c, whose last frame is the busy one.
FOREIGN_STACKS = {
    **{shape: f"{MAIN};{shape}" for shape in ("other_register", "stored_pointer", "wrong_table", "red_zone")},
    "stored_size": f"{MAIN};stored_size;sized_frame",
    "switched": f"{MAIN};switch_stack;spin",
    "zero": "body;spin",
    "planted": "finish;body;spin",
    "unnamed": "finish;body;spin",
    "trampoline": "trampoline;body;spin",
}


def assert_foreign_stacks(found, shape):
    busy = ending_in(found, FOREIGN_STACKS[shape].rpartition(";")[2])
    assert share(busy, FOREIGN_STACKS[shape]) == 1, busy.most_common(3)


def stacks(sonde, data="perf.data"):
    """Each stack as "root;...;leaf", without the command, and its weight."""
    result = Counter()
    for frames, weight in folded_stacks(sonde, data, "--no-inline"):
        result[";".join(frames[1:])] += weight
    return result


def ending_in(found, leaf):
    """The stacks whose innermost frame matches `leaf`."""
    return Counter({stack: weight for stack, weight in found.items() if re.fullmatch(leaf, stack.rpartition(";")[2])})


def share(found, pattern):
    """The part of the weight whose whole stack matches `pattern`."""
    assert found, "no samples"
    return sum(weight for stack, weight in found.items() if re.fullmatch(pattern, stack)) / sum(found.values())


def assert_true_stacks(found, shape, least=0.99):
    spinning = ending_in(found, "spin")
    assert share(spinning, TRUE_STACKS[shape]) >= least, spinning.most_common(3)
    assert share(spinning, rf"{TRUE_STACKS[shape]}|\[cut: .*") == 1, "a stack is neither true nor marked as cut"


def assert_same_chains(sonde, dumps, truth, most_cut=0):
    """Compares the two recordings that tests/programs/single_step.c makes."""
    def chains(data):
        return sonde("script", "--no-inline", "-F", "ip,sym", "-i", data).stdout.strip().split("\n\n")

    def addresses(chain, step):
        """Like perf, script shows the callers in a dump one byte before their return addresses."""
        return [int(line.split()[0], 16) + step * (depth > 0) for depth, line in enumerate(chain.strip().split("\n"))]

    unwound, expected = chains(dumps), chains(truth)
    assert len(unwound) == len(expected) > 1000
    cut = sum("[cut: " in chain for chain in unwound)
    wrong = [f"{ours}\n  should be\n{true}" for ours, true in zip(unwound, expected)
             if addresses(ours, 1) != addresses(true, 0) and (cut > most_cut or "[cut: " not in ours)]
    assert not wrong, f"{len(wrong)} of {len(expected)} stacks are wrong:\n" + "\n\n".join(wrong[:3])
