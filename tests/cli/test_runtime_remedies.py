"""The remedy for each runtime is taken from its warning and followed, and the warning goes."""
import platform
import re
import shutil
from pathlib import Path

import pytest

from support import PROGRAMS
from support.conda import conda_prefix
from support.dotnet import compile_csharp
from support.perfdata import Recording
from support.remedies import (CUT, NO_LINES, UNNAMED, UNNAMED_JIT, Profiler, flags_after, remove_jit_files, tool,
                              unnamed_jit_share)
from support.stacks import ending_in, share, stacks

CRUNCH = """function crunch() { let sum = 0; for (let i = 0; i < 1e6; i++) sum = (sum * 31 + i) | 0; return sum }
for (let round = 0; round < 500; round++) crunch();"""


@pytest.fixture
def profile(sonde):
    return Profiler(sonde)


def test_node(profile):
    node, plainly = [tool("node"), PROGRAMS / "busy.js"], ["--no-jit-maps"]
    flags = flags_after("run node with", profile.warns(UNNAMED_JIT, *node, options=plainly))
    named = profile.cures(UNNAMED_JIT, node[0], *flags, node[1], options=plainly, showing="crunch")
    flags = flags_after("run node with", named[named.index(NO_LINES):])
    profile.cures(UNNAMED_JIT, node[0], *flags, node[1], options=plainly, showing="busy.js:3")


def test_deno(profile):
    deno, offline = conda_prefix("deno") / "bin/deno", {"DENO_NO_UPDATE_CHECK": 1}
    Path("a.js").write_text(CRUNCH)
    flags = flags_after("run deno with", profile.warns(UNNAMED_JIT, deno, "run", "a.js", env=offline))
    named = profile.cures(UNNAMED_JIT, deno, "run", *flags, "a.js", env=offline, showing="crunch")
    flags = flags_after("run deno with", named[named.index(NO_LINES):])
    profile.cures(NO_LINES, deno, "run", *flags, "a.js", env=offline, showing="a.js:1 ")


@pytest.mark.unsanitized
def test_a_browser(sonde):
    """Its renderers are forked from a process that generates no code."""
    Path("a.html").write_text(f"<script>{CRUNCH}</script>")
    browser = [tool("chromium"), "--headless", "--no-sandbox", "--user-data-dir=browser", "--disable-gpu",
               "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking", "--dump-dom"]
    record = ["record", "-N", "-e", "cpu-clock:u", "-F", 300, "--", *browser]
    sonde(*record, "a.html")
    before = unnamed_jit_share(sonde)
    sonde(*record, *flags_after("run the browser with", sonde("report", "--health").stdout), "a.html")
    remove_jit_files(sonde)
    assert "crunch" in sonde("report").stdout and unnamed_jit_share(sonde) < before / 3


@pytest.mark.unsanitized
def test_julia(profile):
    command = [conda_prefix("julia") / "bin/julia", "--startup-file=no", "-e",
               "@noinline function crunch(n) s = 3; for i in 1:n s = s * s + i end; s end; exit(0 == crunch(10^9))"]
    setting = flags_after("set", profile.warns(UNNAMED_JIT, *command))
    profile.cures(rf"{UNNAMED_JIT}|\[JIT\] tid \d+ has {NO_LINES}", "env", *setting, *command, showing="crunch")


def test_java(profile, sonde, run):
    """sonde does not read the JVM for a recording without its own stacks."""
    run(tool("javac"), "-d", ".", PROGRAMS / "Busy.java")
    java = ["java", "-XX:-TieredCompilation", "-Xbatch", "-cp", "."]
    said = sonde("record", "-e", "cpu-clock:u", "--", *java, "Busy").stderr.split(UNNAMED)[1]
    assert "use 'sonde profile' or -g" in said
    if platform.machine() == "x86_64":
        named = profile.cures(f"{UNNAMED}|{CUT}", *java, "Busy", showing="Busy.crunch")
        assert "those of the next safepoint" in named
    sonde("record", "-e", "cpu-clock:u", "--call-graph", "fp", "--", *java, *flags_after("run java with", said), "Busy")
    remove_jit_files(sonde)
    assert share(ending_in(stacks(sonde), ".*Busy.crunch.*"), ".*JavaMain.*") > 0.9


def test_dotnet(profile, run):
    command = compile_csharp(run, """class A {
        static long Crunch(long sum) { for (int i = 0; i < 300000000; i++) sum = sum * 31 + i; return sum; }
        static int Main() => Crunch(1) == 0 ? 1 : 0; }""")
    said = profile.warns(UNNAMED_JIT, *command, options=["--no-jit-maps"])
    settings = re.findall(r"DOTNET_\w+=\d", said.splitlines()[0])
    profile.cures(f"{UNNAMED_JIT}|{CUT}", "env", *settings, *command, options=["--no-jit-maps"], showing="A::Crunch")


def test_php(profile):
    php = [tool("php"), "-d", "opcache.enable_cli=1", "-d", "opcache.jit_buffer_size=8M", "-d", "opcache.jit=tracing"]
    flags = flags_after("run php with", profile.warns(UNNAMED_JIT, *php, PROGRAMS / "busy.php"))
    named = profile.cures("without a perf map", *php, *flags, PROGRAMS / "busy.php", showing="crunch")
    assert "with -g" not in named + profile.warns("the runtime's own code", "php", PROGRAMS / "busy.php")


def test_the_regular_expressions_of_php(profile):
    """They are compiled to machine code even if PHP's own JIT is off."""
    code = ["-r", r'$s = str_repeat("ab1 ", 5000); for ($i = 0; $i < 4000; $i++) preg_match("/(\w+)\s\d\d/", $s);']
    said = profile.warns(f"{CUT}.*{UNNAMED_JIT}", tool("php"), *code)
    code[1] = code[1].replace("4000", "400")
    for warning in CUT, UNNAMED_JIT:
        flags = flags_after("run php with", said[re.search(warning, said).start():])
        profile.cures(warning, "php", *flags, *code, showing="pcre2")


@pytest.mark.needs("root")
def test_the_jit_of_python(profile):
    Path("a.py").write_text("def crunch():\n s = 0\n for i in range(6000000): s = (s * 31 + i) & 0xffff\ncrunch()")
    command = [conda_prefix("python=3.13") / "bin/python3", "a.py"]
    said = profile.warns(f"{CUT}.*{UNNAMED_JIT}", "env", "PYTHON_JIT=1", *command)
    [setting] = flags_after("set", said[:said.index(UNNAMED)])
    assert [setting] == flags_after("set", said[said.index(UNNAMED):])
    profile.cures(f"{CUT}|{UNNAMED}", "env", setting, *command, showing="crunch")


@pytest.mark.parametrize("jit", ["yjit", "zjit"])
def test_ruby(profile, jit):
    Path("a.rb").write_text("def crunch(n) = (s = i = 0; (s = (s * 31 + i) & 0xffff; i += 1) while i < n; s)\n"
                            "3000.times { crunch(40000) }")
    ruby = [conda_prefix("ruby=4") / "bin/ruby", f"--{jit}"]
    flag = re.search(rf"--{jit}-\w+", profile.warns(UNNAMED_JIT, *ruby, "a.rb"))[0]
    named = profile.cures(f"{UNNAMED}|{CUT}", *ruby, flag, "a.rb", showing="crunch@a.rb")
    assert "Ruby lists no lines" in named


def test_mono(profile, sonde, run):
    Path("a.cs").write_text("class A { static void Main() { for (int i = 0; i < 4000000; i++) i.ToString(); } }")
    run(tool("mcs"), "a.cs")
    setting = flags_after("(set", profile.warns(CUT, tool("mono"), "a.exe"))
    before, flags = unnamed_jit_share(sonde), flags_after("run mono with", sonde("report", "--health").stdout)
    profile.cures(CUT, "env", *setting, "mono", *flags, "a.exe")
    assert unnamed_jit_share(sonde) < before / 3


def test_erlang(profile, sonde):
    code = "F = fun F(0) -> halt(); F(N) -> lists:sort(lists:reverse(lists:seq(1, 2000))), F(N - 1) end, F(20000)."
    command = ["-noshell", "-eval", code]
    profile(tool("erl"), *command)
    flags = re.search(r"run erl with (.*), and record as root", sonde("report", "--health").stdout)[1].split()
    assert share(stacks(sonde), r"0x.*") == 0, "without frame pointers, no stack in generated code is whole"
    # A dump has little of a process's stack, as when eBPF's buffer is full. The kernel's chain has it all.
    for options in [], ["--call-graph", "dwarf,8"]:
        profile("erl", *flags, *command, options=options)
        sorting = {stack: weight for stack, weight in stacks(sonde).items() if re.search(r"lists:\w+/\d$", stack)}
        assert share(sorting, r"[^;]*normal_exit.*") > 0.85


@pytest.mark.parametrize("program, words, option, code", [
    ("guile", "set", "-c", "(do ((i 0 (+ i 1))) ((= i 1000000)) (number->string i))"),
    ("luajit", "run luajit with", "-e", "local s = 0 for i = 1, 4e6 do s = s + #tostring(i) end"),
    ("pypy3", "run pypy with", "-c", "n = 0\nwhile n < 3000000: n += len(str(n)) // len(str(n))")])
def test_jit_is_turned_off(profile, sonde, program, words, option, code):
    remedy = re.search(rf"\({words} (.*?)[,)]", profile.warns(CUT, tool(program), option, code))[1].split()
    command = ["env", *remedy, program] if words == "set" else [program, *remedy]
    profile.cures(CUT, *command, option, code)
    assert unnamed_jit_share(sonde) == 0


def test_addresses_that_a_jit_used_twice(sonde, perf, build):
    """Only sonde's recording knows when each line of the map was written."""
    def said(recorder):
        recorder("record", "-o", "perf.data", "-e", "cpu-clock:u", "--", build("tiny_jit.c"), "map", input="")
        warnings = sonde("report", "--stdio").stderr
        remove_jit_files(sonde)
        return warnings

    assert "may have a later function's name, as the JIT used their addresses again (use 'sonde record'" in said(perf)
    assert "later function" not in said(sonde)


def test_an_unknown_runtime(profile, build):
    program = shutil.copy(build("tiny_jit.c"), "./toy")
    listed = profile.warns(f"{NO_LINES}: only a jitdump has lines", program, "map", input="")
    assert UNNAMED not in listed
    profile.cures(f"{NO_LINES}|{UNNAMED}", program, "dump", input="", showing="toy.src:11")


@pytest.mark.parametrize("file, reason", [
    ("toy", "if the runtime can, have it write /tmp/perf-PID.map"),
    ("libxul.so", "releases of Firefox do not list their code"), ("wasmtime", "--profile=perfmap in its manual")])
def test_what_may_not_help_is_not_promised(sonde, file, reason):
    recording = Recording()
    recording.mmap(10, 0x1000, 0x1000, f"/opt/{file}")
    recording.mmap(10, 0x9000, 0x1000, "//anon")
    recording.sample(10, 0x9010, time=1)
    recording.write("perf.data")
    assert reason in sonde("report", "--symfs", ".").stderr
    Path("tmp").mkdir()
    Path("tmp/perf-10.map").write_text("9800 100 another\n")
    assert "its JIT map does not list this code" in sonde("report", "--symfs", ".").stderr
    Path("tmp/perf-10.map").write_text("9000 100 crunch\n")
    assert UNNAMED not in sonde("report", "--symfs", ".").stderr


def test_code_in_a_file_that_is_not_elf(profile):
    Path("a.py").write_text("""import ctypes, mmap, platform
loop = "48ffcf75fbc3" if platform.machine() == "x86_64" else "000400f1e1ffff54c0035fd6"
with open("image", "w+b", buffering=0) as file:
    file.write(bytes.fromhex(loop))
    code = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
ctypes.CFUNCTYPE(None, ctypes.c_long)(ctypes.addressof(ctypes.c_char.from_buffer(code)))(500000000)""")
    profile.warns(r"in image \(it is not an ELF file", "/usr/bin/python3", "a.py")


def test_a_stripped_interpreter(sonde, perf):
    """Debian's python3 is stripped. Under --symfs, the file of its debug package is out of sight."""
    perf("record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--", "/usr/bin/python3", "-c",
         "sum(n * n for n in range(4000000))")
    Path("root/usr").mkdir(parents=True)
    Path("root/usr/bin").symlink_to("/usr/bin")
    report = ["report", "--symfs", "root"]
    assert "the runtime's own code, not your program's; to name it, install its debug" in sonde(*report).stderr
    Path("root/usr/lib").symlink_to("/usr/lib")
    assert UNNAMED not in sonde(*report).stderr
