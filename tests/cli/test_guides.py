"""Runs the commands of docs/guides.md, and checks that they answer each guide's question."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import TOP, wait_for

pytestmark = [pytest.mark.needs("root", "uprobes"), pytest.mark.unsanitized]


def commands(section):
    blocks = re.findall(r"```(sh|console)\n(.*?)```", section, re.S)
    return "".join(text if kind == "sh" else "".join(re.findall(r"^\$ (.*\n)", text, re.M)) for kind, text in blocks)


GUIDES = {section.partition("\n")[0]: commands(section)
          for section in (TOP / "docs/guides.md").read_text().split("\n## ")[1:]}
ANSWERS = {
    "Find a hot spot": [r"price\n +handle\n +main", r"total \+= order->id", r"(9\d|100)\.\d\d% +whole"],
    "Read a variable": [r"order\s*\*\s+order", r'id=2 name="pear"', r"20 +\"?pear", r"10 +\"?apple"],
    "Find why it waits": [r"\[blocked\](.*\n)+.*nanosleep.*\n(.*\n)*.* save\n", r"save(.*\n)+.*handle"],
    "Profile a running service": [r"save \(shop.c:\d+\) sleeps", r"count +min.*\n +[1-9]\d* +\d"],
    "Compare two builds": [r" \+[3-6]\d\.\d\d% +app +\[\.\] tax"],
    "Profile a container": [r"boxed +boxed +\[\.\] price"],
    "Profile many hosts": [re.escape(os.uname().nodename) + r" +\[\.\] price"],
}


def start_container(run, folder):
    """The program runs from a file system that only it can see."""
    (folder / "box").mkdir()
    process = run.start("unshare", "--mount", "sh", "-c",
                        "mount -t tmpfs none box && cp app box/boxed && exec box/boxed forever")
    wait_for(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "boxed\n")
    return process.pid


@pytest.mark.parametrize("title", GUIDES)
def test_guide(sonde, run, build, tmp_path, title):
    shutil.copy(build("shop.c"), "app")
    shutil.copy(build("shop.c", "-DTAX_STEPS=8000000"), "app-new")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sonde").symlink_to(sonde.path)
    environment = {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    if "$PID" in GUIDES[title]:
        environment["PID"] = start_container(run, tmp_path)
    output = run("sh", "-ec", GUIDES[title], env=environment).stdout
    for answer in ANSWERS[title]:
        assert re.search(answer, output), f"{answer}\n{output}"
