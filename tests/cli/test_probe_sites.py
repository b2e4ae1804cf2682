"""Which instruction a probe goes on, and when the kernel's return probe is used."""
import platform
import re
import shutil
import uuid
from pathlib import Path

import pytest

from support.disassembly import objdump
from support.probe_sites import (MOVED_ON_X86, check_every_instruction, check_every_line, check_moved,
                                 check_string_functions)
from support.probes import counts, hits, options

pytestmark = pytest.mark.needs("uprobes")


def need_cpu(flag):
    if flag not in Path("/proc/cpuinfo").read_text().split():
        pytest.skip(f"this CPU lacks {flag}")


@pytest.fixture
def awkward(build):
    need_cpu("fma")
    return build("probe_awkward.c")


@pytest.mark.unsanitized
@pytest.mark.parametrize("flag, cc, march", [("avx2", "clang", "haswell"), ("avx512vl", "gcc", "skylake-avx512")])
def test_every_instruction_of_vector_code(sonde, run, build, tmp_path, flag, cc, march):
    need_cpu(flag)
    program = shutil.copy(build("probe_vectors.c", "-O3", "-fno-unroll-loops", f"-march={march}", cc=cc), tmp_path)
    assert check_every_instruction(sonde, sonde, run, program, f"test_{uuid.uuid4().hex[:12]}")
    check_every_line(sonde, run, program)


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_every_string_function(sonde, run, build, flags):
    check_string_functions(sonde, run, build("probe_strings.c", "-fno-builtin", *flags))


@pytest.mark.quick
def test_an_entry_moves_off_an_unsafe_instruction(sonde, run, awkward):
    check_moved(sonde, run, awkward, MOVED_ON_X86, "%di")
    summary = sonde("trace", "--json", "-o", "/dev/stderr", "--latency", "saves_flags", awkward)
    assert '"count": 100' in summary.stderr and summary.stdout == run(awkward).stdout


@pytest.mark.parametrize("spec, words", [
    ("skipped_as_jump+0", "'vpor' at skipped_as_jump: .*skip it\n.*skipped_as_jump\\+9 runs exactly as often"),
    ("ignored_lock old=+0(%si)", "'lock add' .*'old' cannot be read"),
    ("skipped_as_nop old=%ip", "'xchg' .*'old' cannot be read"),
    ("only_unsafe", "segment prefix\n.*no instruction beside it"),
    ("loops_after", "no instruction beside it"),
    ("shares_its_tail", "no instruction beside it"),
    ("shares_with_far", "no instruction beside it"),
    ("repeats+10", "'rep stos' .*each repetition"),
    ("asks_kernel+5", "'syscall' ")])
def test_a_site_without_a_safe_equivalent_is_refused_by_name(sonde, awkward, spec, words):
    for force in [], ["-f"]:
        assert re.search(words, sonde.fails("probe", *force, "-x", awkward, "-D", spec), re.DOTALL)


def test_a_value_is_read_from_where_it_has_gone(sonde, awkward):
    assert sonde("probe", "-x", awkward, "-D", "skipped_as_nop %si").stdout.endswith(" %si\n")
    moved, exact = (sonde("probe", "-x", awkward, "-D", spec).stdout for spec in ["saves_flags $stack0", "saves_flags"])
    assert moved == exact.replace("\n", " +8(%sp)\n")


def test_a_wildcard_leaves_out_what_cannot_be_probed(sonde, awkward):
    said = sonde("stat", "-x,", "--probe", "s[hk]*_[nit]*", awkward).stderr
    assert "left out shares_its_tail: cannot probe the instruction 'lock add" in said
    assert re.search(r"^100,,\w+:skipped_as_nop,", said, re.MULTILINE) and ":shares_its_tail," not in said
    assert "cannot probe" in sonde.fails("stat", "--probe", "shares_*", awkward)


def test_a_cached_probe_is_checked_too(sonde, perf, run, awkward, build, tmp_path):
    group = f"test_{uuid.uuid4().hex[:12]}"
    program, tails = shutil.copy(awkward, tmp_path), shutil.copy(build("probe_tail_calls.c"), tmp_path)
    run("strip", "--strip-debug", program)
    try:
        perf("probe", "--cache", "-x", program, f"{group}:{group}_a=skipped_as_jump")
        perf("probe", "--cache", "-x", tails, f"{group}:{group}_b=each%return")
    finally:
        sonde("probe", "-d", f"{group}:*", status=None)
    result = sonde("stat", "-x,", "--probe", f"%{group}:{group}_a", program)
    assert result.stdout == run(program).stdout and result.stderr.startswith("100,")
    assert "through a pointer" in sonde.fails("probe", "-x", tails, "-D", f"%{group}:{group}_b*")


def test_returns_in_a_c_library_let_callbacks_throw_and_switch_stacks(sonde, build):
    library = build("probe_tail_calls.c", "-DLIBRARY", "-shared", "-fPIC", "-fexceptions", name="libtail.so")
    program = build("probe_returns.cc", library, f"-Wl,-rpath,{library.parent}")
    result = sonde("stat", "-x,", *options(["each%return", "each_indirectly%return", "count_step%return"]), program)
    assert result.stdout == "112 200\n"
    assert re.findall(r"^\d+", result.stderr, re.MULTILINE) == ["4", "1", "201"]


@pytest.mark.parametrize("function, flags, hazard", [
    ("each", [], "each calls a function through a pointer"),
    ("each_indirectly", [], "apply calls a function through a pointer"),
    ("each_indirectly", ["-mindirect-branch=thunk", "-fcf-protection=none"], "indirect_thunk\\w+ "),
    ("to_library", [], "to_library calls rand, which is chosen at run time"),
    ("countdown", [], "count_on can recurse"),
    ("to_caller", [], "caller uses its own return address"),
    ("to_other_stack", [], "switch_stack may switch stacks")])
def test_the_kernels_return_probe_needs_all_reachable_code_to_be_harmless(sonde, build, function, flags, hazard):
    define = ["-x", build("probe_tail_calls.c", *flags, cc="gcc"), "-D", f"{function}%return $retval:x64"]
    assert re.search(f"{hazard}.*-f", sonde.fails("probe", *define), re.DOTALL)
    assert sonde("probe", "-f", *define).stdout.startswith("r:")


@pytest.mark.parametrize("flags", [["-fstack-protector-all"], ["-fcf-protection"], ["-s", "-rdynamic"]])
def test_harmless_tail_calls_have_their_results(sonde, build, flags):
    program = build("probe_tail_calls.c", *flags, cc="gcc")
    found = hits(sonde, [program], *(f"{name}%return $retval:s32" for name in ["outer", "to_switch", "with_cold_part"]))
    assert found == {"outer__return": [{"arg1": 43}], "to_switch__return": [{"arg1": 7}],
                     "with_cold_part__return": [{"arg1": 2}]}
    assert counts(sonde, [program], "outer%return") == {"outer__return": 1}


def test_a_jump_back_from_a_distant_part_ends_the_block(sonde, build, tmp_path):
    def function(name, code):
        return f".type {name}, @function; {name}: .cfi_startproc; {code}; .cfi_endproc; .size {name}, . - {name}\n"

    source = tmp_path / "distant.S"
    source.write_text(function("near", "lock incq (%rdi); .Lagain: dec %rsi; jnz far; ret") + ".skip 3 << 20\n"
                      + function("far", "test %rdx, %rdx; jz .Lagain; ret"))
    library = build(source, "-shared", "-nostdlib", "-g0", "-Wl,-z,noexecstack")
    assert "no instruction beside it" in sonde.fails("probe", "-x", library, "-D", "near")


def test_a_wildcard_leaves_out_returns_that_are_not_safe(sonde, build):
    result = sonde("probe", "-x", build("probe_tail_calls.c", cc="gcc"), "-D", "to_*%return $retval:x64")
    assert re.findall(r"^r:\w+/(\w+)", result.stdout, re.MULTILINE) == ["to_switch__return"]
    assert "left out to_library: cannot probe the return" in result.stderr


def test_an_authenticated_return_is_probed_just_before(sonde, build):
    program = build("probe_tail_calls.c", "-march=armv8.3-a", "-mbranch-protection=pac-ret", cc="aarch64-linux-gnu-gcc")
    code = objdump(program, tool="aarch64-linux-gnu-objdump")
    line, = sonde("probe", "-x", program, "-D", "apply%return").stdout.splitlines()
    assert code[int(line.rpartition(":")[2], 16) + 4][1] == "retaa"


on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 code")


@on_x86
@pytest.mark.parametrize("cc, flags", [("gcc", "-pie"), ("gcc", "-no-pie"), ("clang", "-fuse-ld=lld")])
def test_no_probe_goes_into_a_restartable_sequence(sonde, build, cc, flags):
    program = build("probe_guarded.c", flags, cc=cc)
    for inside in "adds+7", "adds+10", "adds+12":
        assert "restartable sequence" in sonde.fails("probe", "-f", "-x", program, "-D", inside)
    sonde("probe", "-x", program, "-D", "adds+15")
    # The jumps in and after the sequence would be cheaper.
    entry, first = (sonde("probe", "-x", program, "-D", spec).stdout for spec in ["adds", "adds+0"])
    assert entry == first


@on_x86
def test_calls_are_avoided_where_shadow_stacks_are_on(sonde, build, monkeypatch):
    program = build("probe_guarded.c", "-fcf-protection", "-Wl,-z,shstk")
    unmarked = build("probe_guarded.c", "-fcf-protection=none")
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.cpu.hwcaps=SHSTK")
    for call in "calls+4", "calls+9":
        assert re.search("'call.*shadow stacks", sonde.fails("probe", "-x", program, "-D", call))
        sonde("probe", "-x", unmarked, "-D", call)
    assert "shadow stacks" in sonde.fails("probe", "-x", program, "-D", "jumps%return $retval")
    assert sonde("probe", "-x", unmarked, "-D", "jumps%return $retval").stdout.startswith("r:")
