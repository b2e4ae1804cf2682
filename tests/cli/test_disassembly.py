"""Every instruction of whole binaries, against objdump."""
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.disassembly import BASE, arm64_form, functions, objdump, output, recording_of, x86_form

# rustup finds its toolchains through the real HOME.
ORIGINAL_ENVIRONMENT = dict(os.environ)


def annotate_all(sonde, path, *options, arch="x86_64"):
    """{address: (bytes, text)} for every function."""
    recording = recording_of(path, arch=arch)
    for address in set(functions(path).values()):
        recording.sample(1, BASE + address)
    listing = sonde("annotate", "--stdio", "--no-source", "--asm-raw", *options, "-i",
                    recording.write("all.data")).stdout
    return {int(address, 16): (code.replace(" ", ""), text) for address, code, text
            in re.findall(r" :   (\w+):   ((?:[0-9a-f]{2} )+|[0-9a-f]{8} ) *(\S.*)", listing)}


def assert_agree(ours, theirs, form, least):
    """Boundaries must all agree. So must the text, but for a share that may be spelled otherwise."""
    assert len(ours) > 5000
    # objdump takes an fwait and the instruction after it for one.
    waits = {address for address, (code, _) in ours.items() if code == "9b"}
    ours = {address: row for address, row in ours.items() if address not in waits and address - 1 not in waits}
    assert [hex(address) for address, (code, _) in ours.items() if theirs.get(address, [""])[0] != code] == []
    texts = Counter((text, theirs[address][1]) for address, (_, text) in ours.items() if text != theirs[address][1])
    differing = Counter({pair: count for pair, count in texts.items() if form(pair[0]) != form(pair[1])})
    assert 1 - sum(differing.values()) / len(ours) >= least, "\n".join(map(str, differing.most_common(40)))


def system_library(compiler, name):
    return Path(output(compiler, f"-print-file-name={name}").strip()).resolve()


@pytest.fixture(scope="session")
def whole_libc(build):
    """With its symbols, so that the string functions for AVX-512 are compared too."""
    return build("every_frame.c", "-static", "-Wl,-u,expl,-u,powl,-u,sin,-u,fma,-u,strtold,-u,strncasecmp", "-lm")


@pytest.mark.threads
@pytest.mark.parametrize("syntax", ["att", "intel"])
def test_libc(sonde, whole_libc, syntax):
    assert_agree(annotate_all(sonde, whole_libc, "-M", syntax), objdump(whole_libc, "-M", syntax), x86_form, 0.9999)


@pytest.mark.unsanitized
def test_python(sonde):
    path = Path(shutil.which("python3-dbg")).resolve()
    assert_agree(annotate_all(sonde, path), objdump(path), x86_form, 0.9999)


@pytest.mark.unsanitized
def test_templates(sonde):
    path = system_library("g++", "libstdc++.so")
    assert_agree(annotate_all(sonde, path), objdump(path), x86_form, 0.9999)


@pytest.mark.unsanitized
def test_rust(sonde, tmp_path):
    rustc = shutil.which("rustc") or pytest.skip("rustc is not on PATH")
    Path("main.rs").write_text('fn main() { println!("{:?}", std::env::args().collect::<Vec<_>>()); }')
    subprocess.run([rustc, "-O", "main.rs"], check=True, env=ORIGINAL_ENVIRONMENT)
    ours = annotate_all(sonde, tmp_path / "main")
    assert_agree(ours, objdump("main"), x86_form, 0.9999)
    through_slots = [text for _, text in ours.values() if re.match(r"call +\*.*%rip", text)]
    assert sum(text.endswith(">") for text in through_slots) > 0.95 * len(through_slots) > 0


def test_arm64_libc(sonde):
    path = system_library("aarch64-linux-gnu-gcc", "libc.so.6")
    assert_agree(annotate_all(sonde, path, arch="aarch64"), objdump(path, tool="aarch64-linux-gnu-objdump"), arm64_form,
                 0.99)
