"""Asks sonde's symbolizer, and llvm-symbolizer, about addresses of an ELF file."""
import collections
import os
import re
import shutil
import subprocess

from support import OUTER_ENVIRONMENT, TOP

Answer = collections.namedtuple("Answer", "name start end frames")


def build_driver(products, name):
    """A program of tests/unit, built as the sonde under test was."""
    folder = (TOP / os.environ.get("SONDE", "build/sonde")).parent

    def make(path):
        variant = [] if folder.name == "build" else [folder.name]
        subprocess.run([TOP / "scripts/build", *variant, f"tests/unit/{name}"], env=OUTER_ENVIRONMENT, check=True)
        shutil.copy(folder / "tests/unit" / name, path)

    return products.get(name, "driver", make)


def make_symbolizer(products, run):
    """See the `symbolize` fixture."""
    def parse(line):
        name, start, end, *rest = (line or "\t0\t0").split("\t")
        frames = [(rest[i], os.path.normpath(rest[i + 1]), int(rest[i + 2])) for i in range(0, len(rest), 3)]
        return Answer(name, int(start, 16), int(end, 16), frames)

    def ask(path, addresses, **options):
        output = run(driver, path, input=as_lines(addresses), **options).stdout
        return [parse(line) for line in output.split("\n")[:-1]]

    driver = build_driver(products, "symbolize")
    return ask


def as_lines(addresses):
    return "".join(f"{address:#x}\n" for address in addresses)


def llvm_frames(run, path, addresses):
    """The frames of each address in the shape of an Answer's, or None where it knows no line."""
    text = run("llvm-symbolizer", "--no-demangle", "--inlines", f"--obj={path}", input=as_lines(addresses)).stdout
    answers = []
    for block in text.split("\n\n")[:-1]:
        lines = block.split("\n")
        places = [place.rsplit(":", 2) for place in lines[1::2]]
        names = lines[:-2:2] + [""]
        frames = [(name, os.path.normpath(file), int(line)) for name, (file, line, _) in zip(names, places)]
        answers.append(None if places[0][0] == "??" or frames == [("", frames[0][1], 0)] else frames)
    return answers


def sections(run, path):
    """{name: (address, offset, size)}"""
    rows = re.findall(r"\] (\S+) +\S+ +([0-9a-f]{8,}) ([0-9a-f]+) ([0-9a-f]+)", run("readelf", "-SW", path).stdout)
    return {name: tuple(int(number, 16) for number in numbers) for name, *numbers in rows}


def code_addresses(run, path, most):
    """Addresses spread evenly over .text."""
    start, _, size = sections(run, path)[".text"]
    return range(start, start + size, size // most | 1)


def functions(run, path):
    """{name: (address, size)}"""
    rows = (line.split() for line in run("nm", "-S", "--defined-only", path).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4 and row[2] in "tTwWi"}
