"""Annotations of made-up recordings, and their comparison with objdump."""
import re
import subprocess

from support.perfdata import Recording

BASE = 0x7f0000000000
PAGE = 4096


def output(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=True).stdout


def functions(path):
    """{name: address}, from the symbol table or else the dynamic one."""
    listing = output("readelf", "-sW", path)
    return {name: int(address, 16)
            for address, name in re.findall(r": (\w+) +[1-9]\w* FUNC +\w+ +\w+ +\d+ (\S+)", listing)}


def recording_of(path, *events, arch="x86_64"):
    """A Recording in which process 1 has the file's code mapped at BASE plus its addresses."""
    recording = Recording(*events, arch=arch)
    for offset, address, size in re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+) \w+ R E", output("readelf", "-lW", path)):
        before = int(address, 16) % PAGE
        pages = -(-(before + int(size, 16)) // PAGE)
        recording.mmap(1, BASE + int(address, 16) - before, pages * PAGE, path, int(offset, 16) - before)
    return recording


def objdump(path, *options, tool="objdump"):
    """{address: (bytes, text)}"""
    listing = output(tool, "-d", "-w", "-z", *options, path)
    return {int(address, 16): (code.replace(" ", ""), text)
            for address, code, text in re.findall(r"^ *([0-9a-f]+):\t([0-9a-f ]+?) *\t(.*)", listing, re.M)}


def without_names(text):
    return " ".join(re.sub(r" *<.*", "", text).split())


def x86_form(text):
    """Padding has prefixes that mean nothing, and spellings that differ."""
    text = re.sub(r"^((data16|cs|ds|addr32|rex\.?W?|repz(?= ret)) )+", "", without_names(text))
    text = re.sub(r"rip\+(0xffff\w{12})", lambda offset: f"rip-{2**64 - int(offset[1], 16):#x}", text)
    return "nop" if re.match(r"nop|xchg %?ax,%?ax", text) else text.replace("# 0x", "# ")


def arm64_form(text):
    """The tools differ in the base of numbers, and in the aliases that they prefer."""
    mnemonic, _, operands = without_names(re.sub(r"//.*", "", text)).partition(" ")
    mnemonic = {"b.cs": "b.hs", "b.cc": "b.lo"}.get(mnemonic, mnemonic)
    operands = re.sub(r"\bcc$", "lo", re.sub(r"\bcs$", "hs", operands))
    if re.match(r"mov[zn]?$|orr$", mnemonic) and "#" in operands:
        return "constant", operands.partition(",")[0]
    return mnemonic, re.sub(r"#(-?0x[0-9a-f]+|-?\d+)(?![.\d])", lambda number: str(int(number[1], 0) % 2**32), operands)
