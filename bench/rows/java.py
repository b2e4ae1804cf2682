"""Java with default flags: javac, compiling the JDK's own XPath and bytecode libraries."""
import re
import shutil
import zipfile
from pathlib import Path

from harness import SONDE, conda_prefix, need, row, run
from overhead import RECORD, time_added

NEWEST = "25"


def conda_jdk(version):
    return conda_prefix(f"openjdk={version}", "--no-deps") / "lib/jvm"


def system_jdk():
    need("javac")
    return Path(shutil.which("javac")).resolve().parents[1]


def compilation(home, packages):
    """The JDK's name and the command. Debian's has no sources of its own."""
    version = re.search(r'JAVA_VERSION="(\d+)', (home / "release").read_text())[1]
    # Not XPath's jaxp package, which compiles only against its own patch release.
    source = re.compile(rf"java\.xml/com/sun/org/apache/({packages})/internal/(?!jaxp/).*\.java")
    with zipfile.ZipFile(conda_jdk(version) / "lib/src.zip") as archive:
        names = [name for name in archive.namelist() if source.fullmatch(name)]
        archive.extractall(version, names)
    Path(f"{version}.list").write_text("".join(f"{version}/{name}\n" for name in names))
    return f"Java {version}", [home / "bin/javac", "-nowarn", "-d", "classes", "--patch-module",
                               f"java.xml={version}/java.xml", f"@{version}.list"]


def sound_shares(command):
    run(*RECORD, *command)
    samples = run(SONDE, "script", "--frames", "all", "--no-inline", "-F", "comm,ip,sym,dso").strip().split("\n\n")

    def share(some):
        return sum(not re.search(r"\[cut: |\[unknown]", sample) for sample in some) / len(some)

    return f"{share(samples):.1%} ({share([each for each in samples if each.split()[0] == 'javac']):.1%})"


@row("java-whole", "Samples of javac with whole, named stacks (those of its main thread)", target="99%")
def _():
    compilations = [compilation(home, "bcel|xpath") for home in (system_jdk(), conda_jdk(NEWEST))]
    return {"sonde": ", ".join(f"{name}: {sound_shares(command)}" for name, command in compilations)}


def added(home):
    name, command = compilation(home, "xpath")
    timed = ["bash", "-c", 'TIMEFORMAT="seconds %R"; { time "$@" >/dev/null 2>&1; } 2>time && cat time', "bash"]
    return {"sonde": f"{name}: {time_added(RECORD, [*timed, *command], 55)}"}


@row("java-overhead", "Time added to javac at 1 kHz, the system's JDK", target="under 3%")
def _():
    return added(system_jdk())


@row("java-overhead-newest", "Time added to javac at 1 kHz, the newest JDK", target="under 3%")
def _():
    return added(conda_jdk(NEWEST))
