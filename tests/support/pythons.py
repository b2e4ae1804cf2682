"""The interpreters that the tests profile, and what the stacks of tests/programs/python must be."""
import ast
import os
import re
from collections import Counter, namedtuple
from pathlib import Path

from support import PROGRAMS
from support.conda import conda_prefix

SCRIPTS = PROGRAMS / "python"
DEBIAN = Path("/usr/bin/python3.11")
VERSIONS = ["3.9", "3.10", "debian", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"]

# `line` is None in a frame of machine code, whose `file` is its binary.
Frame = namedtuple("Frame", "name file line")


def conda_package(version):
    """A version that ends in "t" is free-threaded."""
    return f"python-freethreading={version[:-1]}" if version.endswith("t") else f"python={version}"


def interpreter(version):
    if version == "debian":
        return DEBIAN
    return conda_prefix(conda_package(version)) / "bin/python3"


def install_in(guest):
    """Gives a guest Debian's interpreter, without its library of modules. Returns the command."""
    modules = Path("/usr/lib/python3.11")
    for path in (DEBIAN, modules / "os.py", *(modules / "encodings" / f"{name}.py"
                                              for name in ("__init__", "aliases", "utf_8"))):
        guest.machine.send(guest.machine.sysroot / os.path.relpath(path, "/"), path)
    guest.sh(f"mkdir -p {modules}/lib-dynload")
    return [str(DEBIAN), "-S", "-X", "utf8"]


def samples(sonde, data="perf.data", frames="all"):
    """How often each stack occurs, as a tuple of Frames from the root on."""
    text = sonde("script", "--frames", frames, "--no-inline", "--max-stack", "10000", "-F", "ip,sym,dso", "-i", data)
    found = Counter()
    for sample, count in Counter(text.stdout.strip("\n").split("\n\n")).items():
        # A guest's locale has sonde escape what is not ASCII.
        sample = re.sub(r"(\\x\w\w)+", lambda run: bytes.fromhex(run[0].replace("\\x", "")).decode(), sample)
        stack = []
        for name, place in re.findall(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", sample, re.MULTILINE):
            source = re.fullmatch(r"(.*\.py|<.*>)(?::(\d+))?", place)
            stack.append(Frame(name, source[1], int(source[2] or 0)) if source else Frame(name, place, None))
        found[tuple(reversed(stack))] += count
    return found


def in_python(stack):
    return tuple(frame for frame in stack if frame.line is not None)


def is_cut(stack):
    return any(frame.name.startswith("[cut") for frame in stack)


def assert_shapes(found, printed, with_forks=True):
    """The callers of spin() in shapes.py are those that it has printed, and no others."""
    def counts(frames):
        return with_forks or all(frame[0] != "forks" for frame in frames)

    truth = {tuple(ast.literal_eval(line)) for line in printed.splitlines() if line.startswith("[(")}
    assert len(truth) == 11
    spinning = [stack for stack in found if in_python(stack) and in_python(stack)[-1].name == "spin" and counts(stack)]
    assert {in_python(stack)[:-1] for stack in spinning} == set(filter(counts, truth))
    assert sum(found[stack] for stack in spinning if is_cut(stack)) <= 0.01 * sum(map(found.get, spinning))


def impossible_stacks(found):
    """Those that restless.py cannot have had. Each of its functions' lines is checked against its text."""
    functions = {node.name: node for node in ast.parse((SCRIPTS / "restless.py").read_text()).body
                 if isinstance(node, ast.FunctionDef)}

    def is_possible(caller, callee):
        if made := re.fullmatch(r"([fg])_(\d+)\.py", callee.file):
            number = int(made[2])
            return caller.name == f"{made[1]}_compiler" and (callee.name == "<module>" or (
                callee.name == f"{made[1]}_made_{number}" and callee.line in (0, number + 1, number + 2)))
        node, callers = functions.get(callee.name), functions.get(caller.name)
        if not node or not callers or (callee.line and not node.lineno <= callee.line <= node.end_lineno):
            return False
        return any(isinstance(name, ast.Name) and name.id == callee.name for name in ast.walk(callers))

    wrong = Counter()
    for stack, count in found.items():
        frames = in_python(stack)
        if not any(re.match(r"[a-g]_", frame.name) and "frozen" not in frame.file for frame in frames):
            continue
        if [frame.name for frame in frames[:2]] != ["<module>", "main"] and not is_cut(stack):
            wrong[frames] += count
        elif not all(map(is_possible, frames[1:], frames[2:])):
            wrong[frames] += count
    return wrong
