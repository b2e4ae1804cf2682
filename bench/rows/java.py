"""Java with default flags: javac, compiling the JDK's own XPath and bytecode libraries."""
import os
import re
import shutil
import statistics
import zipfile
from pathlib import Path

from harness import CACHE, SONDE, Skip, need, row, run

# Not XPath's jaxp package, which compiles only against its own patch release.
SOURCE = re.compile(r"java\.xml/com/sun/org/apache/(bcel|xpath)/internal/(?!jaxp/).*\.java")


def conda_jdk(version):
    prefix = CACHE.parent / "jdks" / version
    if not (prefix / "conda-meta").exists():
        if not shutil.which("micromamba"):
            raise Skip("micromamba is not on PATH")
        run("micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "--no-deps", f"openjdk={version}",
            env=os.environ)
    return prefix / "lib/jvm"


def compilations():
    """For the system's JDK and the newest, its name and its command. Debian's has no sources of its own."""
    need("javac")
    for home in Path(shutil.which("javac")).resolve().parents[1], conda_jdk("25"):
        version = re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[1]
        with zipfile.ZipFile(conda_jdk(version) / "lib/src.zip") as archive:
            names = [name for name in archive.namelist() if SOURCE.fullmatch(name)]
            archive.extractall(version, names)
        Path(f"{version}.list").write_text("".join(f"{version}/{name}\n" for name in names))
        yield f"Java {version}", [home / "bin/javac", "-nowarn", "-d", "classes", "--patch-module",
                                  f"java.xml={version}/java.xml", f"@{version}.list"]


def sound_shares(command):
    run(SONDE, "record", "-g", "-e", "cpu-clock", "-F", 1000, "--", *command)
    samples = run(SONDE, "script", "--frames", "all", "--no-inline", "-F", "comm,ip,sym,dso").strip().split("\n\n")

    def share(some):
        return sum(not re.search(r"\[cut: |\[unknown]", sample) for sample in some) / len(some)

    return f"{share(samples):.1%} ({share([each for each in samples if each.split()[0] == 'javac']):.1%})"


@row("java-whole", "Samples of javac with whole, named stacks (those of its main thread)", target="99%")
def _():
    return {"sonde": ", ".join(f"{name}: {sound_shares(command)}" for name, command in compilations())}


def seconds(recorder, command):
    """As the program sees it."""
    return float(run(*recorder, "bash", "-c", 'TIMEFORMAT=%R; { time "$@" >/dev/null 2>&1; } 2>&1', "bash", *command))


def added(command):
    """The two take turns, since a compiler's time drifts by more than the recorder adds."""
    recorder = [SONDE, "record", "-g", "-e", "cpu-clock", "-F", 1000, "--"]
    ratios = sorted(seconds(recorder, command) / seconds([], command) - 1 for _ in range(7))
    return f"{statistics.median(ratios):.1%} (quartiles {ratios[1]:.1%} and {ratios[-2]:.1%})"


@row("java-overhead", "Time added to javac at 1 kHz", target="under 3%")
def _():
    return {"sonde": ", ".join(f"{name}: {added(command)}" for name, command in compilations())}
