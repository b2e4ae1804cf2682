"""Which function an address is in, against nm, objdump and perf."""
import re
from pathlib import Path

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS, corpus_manifest
from support.names import build_id, hottest, hottest_line, place, stacks, symbols
from support.perfdata import Recording
from support.symbolize import code_addresses, functions, sections

LINKS = [f"-fuse-ld={linker} {mode}" for linker in ("bfd", "gold", "lld", "mold")
         for mode in ("-pie", "-no-pie", "-static")]


@pytest.mark.parametrize("flags", LINKS)
def test_every_linker(sonde, run, build, symbolize, flags):
    program = build("layers.c", *flags.split())
    known = {name: span for name, span in functions(run, program).items() if "$" not in name}
    addresses = [address + step for address, size in known.values() for step in (0, size - 1)]
    for address, answer in zip(addresses, symbolize(program, addresses), strict=True):
        start, size = known[answer.name]
        assert (answer.start, answer.end) == (start, start + size) and start <= address < start + size
    sonde("record", "-N", "--", program, 30)
    assert hottest(sonde) == "hot_static"


@pytest.mark.parametrize("flags", [*(link for link in LINKS if "static" not in link), "-Wl,-z,now",
                                   "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld -Wl,-z,force-ibt", "arm64",
                                   "arm64 -no-pie -Wl,-z,force-bti"])
def test_plt_stubs(run, build, symbolize, flags):
    """Each call in the source goes to the stub of the function that it names."""
    cross = "aarch64-linux-gnu-" if "arm64" in flags else ""
    program = build("layers.c", *flags.removeprefix("arm64").split(), cc=cross + "gcc")
    code = run(cross + "objdump", "-d", "--disassemble=exported_neighbour", program).stdout
    targets = [int(target, 16) for target in re.findall(r"\t(?:call|bl)\s+([0-9a-f]+) ", code)]
    for step in (0, 4, 8):
        assert [answer.name for answer in symbolize(program, [target + step for target in targets])] == [
            "strlen@plt", "puts@plt"]


@pytest.mark.parametrize("target", ["i386-linux-gnu", "powerpc64-linux-gnu", "armv7-linux-gnueabihf"])
def test_other_classes_and_byte_orders(run, symbolize, target):
    Path("small.c").write_text("volatile int x;\nstatic inline void in(void) { x++; }\nvoid _start(void) { in(); }\n")
    flags = ["-mabi=elfv2"] * ("powerpc" in target) + ["-mthumb"] * ("arm" in target)
    run("clang", f"--target={target}", *flags, "-O1", "-g", "-nostdlib", "-static", "-fuse-ld=lld", "small.c")
    answers = symbolize("a.out", code_addresses(run, "a.out", 100))
    assert answers[0].name == "_start"
    assert [("in", 2), ("", 3)] in [[frame[::2] for frame in answer.frames] for answer in answers]


def test_stub_of_an_indirect_function(run, build, symbolize):
    program = build("layers.c", "-static")
    code = run("objdump", "-d", "--disassemble=exported_neighbour", program).stdout
    assert symbolize(program, [int(re.search(r"call +([0-9a-f]+)", code)[1], 16)])[0].name == "strlen@plt"


@pytest.mark.parametrize("flags", ["-rdynamic", "-static"])
def test_stripped_functions_keep_their_bounds_and_take_no_other_name(run, build, symbolize, flags):
    program = build("layers.c", flags, "-Wl,--build-id=none")
    run("strip", program, "-o", "bare")
    addresses = code_addresses(run, program, 3000)
    for full, bare in zip(symbolize(program, addresses), symbolize("bare", addresses)):
        assert bare.name in ("", f"bare+{bare.start:#x}") or (bare.name, bare.start) == (full.name, full.start)
    start, size = functions(run, program)["hot_static"]
    assert {answer[:3] for answer in symbolize("bare", range(start, start + size))} == {
        (f"bare+{start:#x}", start, start + size)}


@pytest.mark.parametrize("target, jump, branch, work", [("x86_64", "jmp", "jne", "inc %eax"),
                                                        ("i386", "jmp", "jne", "mov %gs:20, %eax; pusha; dec %eax"),
                                                        ("aarch64", "b", "b.ne", "add x0, x0, 1")])
def test_exported_label_does_not_name_the_stripped_code_after_it(run, symbolize, target, jump, branch, work):
    """It has a loop that is entered in the middle, two ways out, and a tail call past its neighbour."""
    Path("a.s").write_text(f".globl label\nlabel: {jump} 2f\n.p2align 4\n1: {work}\n2: {branch} 1b\n{branch} 3f\nret\n"
                           f"3: {work}\nlast: {jump} far\nneighbour: {work}\nret\nfar: {work}\nret\n")
    run("clang", f"--target={target}-linux-gnu", "-shared", "-nostdlib", "-fuse-ld=lld", "a.s", "-o", "full.so")
    run("clang", f"--target={target}-linux-gnu", "-shared", "-nostdlib", "-fuse-ld=lld", "a.s", "-s", "-o", "bare.so")
    at = {line.split()[2]: int(line.split()[0], 16) for line in run("nm", "full.so").stdout.splitlines()}
    answers = symbolize("bare.so", [at[name] for name in ("label", "last", "neighbour", "far")])
    assert [answer.name for answer in answers] == ["label", "label", "", ""]


def test_stripped_samples_group_by_function(sonde, run, build):
    run("strip", build("layers.c"), "-o", "bare")
    sonde("record", "--", "./bare")
    assert hottest(sonde) == f"bare+{functions(run, build('layers.c'))['hot_static'][0]:#x}"
    assert "stripped" in sonde("report", "--health").stdout


def split_off_debug_file(run, program, name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", "--compress-debug-sections", program, name)


@pytest.mark.parametrize("way", ["beside", ".debug", "checksum", "build-id", "path"])
def test_separate_debug_file(sonde, run, build, tmp_path, way):
    full = build("layers.c", *["-Wl,--build-id=none"] * (way == "checksum"))
    root = tmp_path / "root"
    if way == "build-id":
        ident = build_id(run, full)
        debug = root / f"usr/lib/debug/.build-id/{ident[:2]}/{ident[2:]}.debug"
    else:
        debug = {"path": Path(f"{root}/usr/lib/debug{tmp_path}/program.debug"),
                 ".debug": tmp_path / ".debug/linked"}.get(way, tmp_path / "linked")
    split_off_debug_file(run, full, debug)
    by_root = way in ("build-id", "path")
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * (not by_root), full, "program")
    sonde("record", *["-N"] * (not by_root), "--", "./program", 50)
    options = ["--symfs", root] * by_root
    assert hottest(sonde, *options) == "hot_static"
    assert hottest_line(sonde, *options).startswith("layers.c:")
    assert f"{debug}: found" in sonde("report", "--stdio", "-v", "-s", "srcline", *options).stderr


@pytest.mark.parametrize("flags", [[], ["-Wl,--build-id=none"]])
def test_debug_file_of_another_build_is_not_used(sonde, run, build, flags):
    split_off_debug_file(run, build("layers.c", *flags), "linked")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=linked", build("layers.c", *flags), "program")
    split_off_debug_file(run, build("layers.c", "-DHOT=impostor", *flags), "linked")
    sonde("record", "--", "./program", 30)
    assert hottest(sonde).startswith("program+0x")
    assert "linked: a different build" in sonde("report", "--stdio", "-v").stderr


def test_minidebuginfo(run, build, symbolize):
    full = build("layers.c", "-rdynamic")
    run("objcopy", "--only-keep-debug", full, "mini")
    run("objcopy", "--strip-all", "--keep-symbol=hot_static", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", full, "program")
    names = ["hot_static", "exported_neighbour"]
    assert [answer.name for answer in symbolize("program", [functions(run, full)[name][0] for name in names])] == names


def test_aliases_are_chosen_as_perf_does(sonde, perf, run):
    """Over every function of libc, which has many."""
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    start, offset, size = sections(run, libc)[".text"]
    recording = Recording()
    recording.mmap(1, 0x10000000, 0x1000000, str(libc), build_id=bytes.fromhex(build_id(run, libc)))
    for address in sorted({int(line[:16], 16) for line in run("nm", "-D", "--defined-only", libc).stdout.splitlines()}):
        if start <= address < start + size:
            recording.sample(1, 0x10000000 + address - start + offset, time=1)
    recording.write(Path("perf.data"))
    ours = symbols(sonde)
    assert len(ours) > 1000 and ours == symbols(perf)


# Each template argument holds the one before it twice.
EXPLOSIVE = "_Z1fI1aIiiE" + "".join(f"S0_IS{n}_S{n}_E" for n in "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ") + "Evv"
CONSTRAINED_EXPLOSIVE = EXPLOSIVE.replace("_Z1fI", "_Z1fITk1C")
# Each parameter is a map from the one before it to the same.
D_EXPLOSIVE = "_D1fFHiiHQeQg" + "HQgQi" * 60 + "Zv"


@pytest.mark.parametrize("mangled, plain", [
    ("_ZN4shop6LedgerIiE3addERKim", "shop::Ledger<int>::add"),
    ("_ZN4shop5totalEm.isra.0", "shop::total"),
    ("_ZN4shop5totalEm.constprop.0.cold", "shop::total"),
    ("_ZN4shop5totalEm.llvm.1234567890", "shop::total"),
    ("_ZN4core3ptr23drop_in_place$LT$u8$GT$17h0123456789abcdefE", "core::ptr::drop_in_place<u8>"),
    ("_ZN4shop5total17h0123456789abcdefE.llvm.987", "shop::total"),
    ("_RNvNtCs1234_7mycrate4shop5total", "mycrate::shop::total"),
    ("_RNvNtCs1234_7mycrate4shop5total.llvm.987", "mycrate::shop::total"),
    pytest.param("_ZN" + "5space" * 300 + "1fEv", "space::" * 300 + "f", id="long"),
    pytest.param(EXPLOSIVE, EXPLOSIVE, id="explosive"),
    pytest.param(CONSTRAINED_EXPLOSIVE, CONSTRAINED_EXPLOSIVE, id="constrained-explosive"),
    pytest.param(D_EXPLOSIVE, D_EXPLOSIVE, id="d-explosive"),
    ("_Z3addITkSt8integrallET_S1_", "add<long>"),
    ("_D4shop6Ledger5totalMxFNaAiZm", "shop.Ledger.total"),
    ("_D4shop5totalFiZm.part.0", "shop.total"),
    ("_DThn16_4shop6Ledger3addMFiZv", "shop.Ledger.add"),
    ("_DTi16_D4shop6Ledger4dropMFiZv", "shop.Ledger.drop"),
    ("_ZN4shop6Ledger5totalEJiv", "shop.Ledger.total"),
    ("camlShop__Ledger__$2b$21_12", "Shop.Ledger.+!_12"),
    ("camlShop.total_12", "Shop.total_12"),
    ("camlShop$add_12", "Shop.add_12"),
    ("camlShop$$$2b_12", "Shop.+_12"),
    *((name, name) for name in ["caml_call_gc", "camlShop", "uv__io_poll", "_Delete", "_Resize", "_ada_boost"]),
    ("_Znot_mangled", "_Znot_mangled"),
    ("plain.isra.0", "plain.isra.0"),
])
def test_demangling(run, build, symbolize, mangled, plain):
    run("objcopy", f"--redefine-sym=hot_static={mangled}", build("layers.c"), "renamed")
    assert symbolize("renamed", [functions(run, "renamed")[mangled][0]])[0].name == plain


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust(sonde, build, flags):
    sonde("record", "-N", "-g", "--", build("ledger.rs", *flags))
    assert re.fullmatch(r"<?ledger::shop::Ledger<(T|u32)>>?::total", hottest(sonde))
    assert hottest(sonde, "--no-demangle").startswith(("_ZN", "_R"))
    assert "ledger::main" in max((weight, stack) for stack, weight in stacks(sonde).items())[1]


def test_stripped_go(sonde, run):
    run("go", "build", "-ldflags=-s -w", PROGRAMS / "ledger.go",
        env={**OUTER_ENVIRONMENT, "CGO_ENABLED": "0"})
    sonde("record", "-g", "--", "./ledger")
    Path("ledger").unlink()
    assert hottest(sonde) == "main.(*ledger).total"
    assert hottest_line(sonde).startswith("ledger.go:")
    assert "main.main" in max((weight, stack) for stack, weight in stacks(sonde).items())[1]


def test_vdso_functions_have_names(sonde, run):
    sonde("record", "-N", "--", "/usr/bin/python3", "-Ic", "import time\nfor _ in range(10**6): time.monotonic()")
    names = symbols(sonde, "--dsos", "[vdso]")
    assert "clock_gettime" in names.most_common(1)[0][0]
    assert sum(count for name, count in names.items() if "0x" in name) < 0.2 * sum(names.values())


def test_system_file_of_another_machine_without_an_id(sonde, run):
    libc = Path(run("gcc", "-print-file-name=libc.so.6").stdout.strip()).resolve()
    recording = Recording()
    recording.mmap(1, 0x10000000, 0x7777000, str(libc))
    recording.sample(1, 0x10000000 + sections(run, libc)[".text"][1], time=1)
    recording.write(Path("perf.data"))
    assert hottest(sonde).startswith("0x") and not hottest(sonde, "--symfs", "/").startswith("0x")


def test_other_peoples_recordings_take_no_names_from_this_machine(sonde, corpus):
    piped = [row["path"] for row in corpus_manifest() if "piped.header" in row["file"]]
    assert piped
    for path in piped:
        assert all("0x" in name for name in symbols(sonde, data=path))


def test_hostile_name_stays_text(sonde, run, build):
    name = b"a b;[c]\"</script>\x1b[2J\xff"
    run("objcopy", b"--redefine-sym=hot_static=" + name, build("layers.c"), "renamed")
    program = place("renamed", "odd \x1b[2J;name")
    sonde("record", "-g", "--", program, 30)
    assert hottest(sonde) == 'a b;[c]"</script>\\x1b[2J\\xff'
    for command in (["report", "--stdio", "-v"], ["report", "--health"], ["buildid-cache", "--list"]):
        result = sonde(*command)
        assert "\x1b" not in result.stdout + result.stderr


@pytest.mark.parametrize("option, value, cause", [
    ("--symfs", "absent", "No such file"), ("--kallsyms", ".", "directory"),
    ("--vmlinux", __file__, "not an ELF file")])
def test_unusable_option_is_refused(sonde, option, value, cause):
    Recording().write(Path("perf.data"))
    assert cause in sonde.fails("report", "--stdio", option, value)
