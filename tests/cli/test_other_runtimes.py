"""Node and .NET are told to name their code, and Ruby and PHP are said to be unseen."""
import os
import shutil
from pathlib import Path

import pytest

from support.dotnet import compile_csharp
from support.report import totals

pytestmark = pytest.mark.needs("events")
SCRIPT = """
function crunch(n) { return n < 2 ? n : crunch(n - 1) + crunch(n - 2); }
while (process.cpuUsage().user < 300000) crunch(24);
console.log('pid', process.pid, process.env.NODE_OPTIONS);
"""
PROGRAM = """
class Job {
    static long Crunch(int n) => n < 2 ? (n + 12345).ToString().Length : Crunch(n - 1) + Crunch(n - 2);
    static void Main() => System.Console.WriteLine($"pid {System.Environment.ProcessId} {Crunch(33)}");
}
"""


def profile(sonde, *arguments, **options):
    """Its result, and the pids that the command printed."""
    result = sonde("profile", "-e", "cpu-clock:u", *arguments, **options)
    return result, [line.split()[1] for line in result.stdout.splitlines() if line.startswith("pid ")]


def files_of(pids):
    names = ["perf-{}.map", "perfinfo-{}.map", "jit-{}.dump"]
    return [path for pid in pids for name in names if (path := Path("/tmp", name.format(pid))).exists()]


def samples_in(sonde, name):
    return sum(count for symbol, count in totals(sonde, "perf.data", "sym", field="sample").items() if name in symbol)


@pytest.fixture(autouse=True)
def script():
    Path("inner").mkdir()
    Path("inner/job.js").write_text(SCRIPT)


def test_node_behind_a_shell_in_another_folder(sonde, home):
    result, pids = profile(sonde, "--", "sh", "-c", "cd inner && node job.js; node -e 0",
                           env={**os.environ, "NODE_OPTIONS": "--no-warnings"})
    assert "Node was run with NODE_OPTIONS=--perf-basic-prof" in result.stderr
    assert "--no-warnings --perf-basic-prof" in result.stdout and "crunch" in result.stdout
    assert len(pids) == 1 and not files_of(pids) and not list(Path().rglob("*.log"))
    shutil.rmtree(home / ".cache")
    assert samples_in(sonde, "crunch") > 100


def test_what_the_user_asked_for_is_left(sonde):
    result, pids = profile(sonde, "--", "node", "--perf-basic-prof", "inner/job.js")
    kept = files_of(pids)
    for path in kept:
        path.unlink()
    assert kept and "was run with" not in result.stderr and "undefined" in result.stdout
    for log in Path().glob("*.log"):
        log.unlink()
    profile(sonde, "--", "node", "--prof", "-e", "0")
    assert len(list(Path().glob("isolate-*-v8.log"))) == 1


def test_only_profile_changes_the_environment(sonde):
    def given(*command):
        return [line for line in sonde(*command, "--", "env").stdout.splitlines() if "perf" in line.lower()
                and line.startswith(("NODE_", "DOTNET_"))]

    assert given("profile") and not given("profile", "--no-jit-maps") and not given("record", "-g")
    assert "was run with" not in sonde("profile", "--", "true").stderr


def test_the_files_of_dotnet_are_removed(sonde):
    shutil.copy(shutil.which("sh"), "dotnet")
    writer = 'test "$DOTNET_PerfMapEnabled" && cd /tmp && touch perf-$$.map perfinfo-$$.map jit-$$.dump && echo pid $$'
    result, pids = profile(sonde, "--", "./dotnet", "-c", writer)
    assert ".NET was run with DOTNET_PerfMapEnabled=1" in result.stderr and pids and not files_of(pids)


def test_dotnet(sonde, run):
    _, pids = profile(sonde, "--", *compile_csharp(run, PROGRAM))
    assert pids and not files_of(pids) and samples_in(sonde, "Job::Crunch") > 10
    assert samples_in(sonde, "[PreJIT]")


@pytest.mark.parametrize("name, command", [
    ("Ruby", ["ruby", "-e", "(1..2000000).sum { |x| x * x }"]),
    ("PHP", ["php", "-r", "for ($i = 0; $i < 20000000; $i++) $a = $i * 2;"])])
def test_unread_runtimes(sonde, name, command):
    warning = f"{name} functions are not seen"
    assert warning in sonde("record", "-e", "cpu-clock:u", "--", *command).stderr
    assert warning in sonde("report", "--stdio").stderr
    assert warning in sonde("profile", "--", *command).stderr
    assert warning not in sonde("report", "--stdio", "--comms", "another").stderr
