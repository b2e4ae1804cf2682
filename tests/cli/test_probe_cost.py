"""An entry goes on an instruction that the kernel emulates, if that records just the same."""
import platform
import re
import shutil
import uuid

import pytest

from support.disassembly import objdump
from support.probe_sites import check_busy_probes, check_cheap_against_exact, check_two_runs_apart
from support.probes import hits, line_of, options, probes_of
from support.tracing import hits as traced, rows

pytestmark = [pytest.mark.needs("uprobes"), pytest.mark.skipif(platform.machine() != "x86_64", reason="x86 code")]


@pytest.fixture
def program(build, tmp_path):
    return shutil.copy(build("probe_entries.c", "-fcf-protection", cc="gcc"), tmp_path)


def mnemonics(program, definitions):
    code = objdump(program)
    return [code[int(offset, 16)][1].split()[0] for offset in re.findall(r":0x(\w+)", definitions)]


@pytest.mark.quick
@pytest.mark.parametrize("spec, mnemonic", [
    ("pushes n", "push"), ("changes_its_argument cell", "jmp"), ("overwrites n", "jg"),
    ("pushes+0", "endbr64"), ("pushes %ip", "endbr64"), ("changes_its_argument n", "endbr64"),
    ("overwrites total", "endbr64"), ("starts_a_loop", "endbr64"), ("crashes", "endbr64"), ("note", "endbr64")])
def test_the_instruction_that_is_chosen(sonde, program, spec, mnemonic):
    assert mnemonics(program, sonde("probe", "-x", program, "-D", spec).stdout) == [mnemonic]


def test_an_indirect_tail_call_does_not_hold_the_entry(sonde, build):
    program = build("probe_entries.c", "-fcf-protection=none", cc="gcc")
    assert mnemonics(program, sonde("probe", "-x", program, "-D", "dispatches").stdout) in (["jg"], ["jle"])


@pytest.mark.parametrize("cc, flags", [("gcc", "-fcf-protection"), ("gcc", "-fcf-protection=none"),
                                       ("clang", "-fcf-protection"), ("gcc", "-Os"), ("gcc", "-g0"),
                                       ("gcc", "-fno-pie -no-pie"), ("clang", "-fuse-ld=lld")])
def test_each_call_is_one_hit_with_its_values(sonde, build, cc, flags):
    names = ["changes_its_argument", "overwrites", "skips_blanks", "threaded", "dispatches", "crashes", "in_order"]
    found = hits(sonde, [build("probe_entries.c", *flags.split(), "-w", "-fno-inline", cc=cc)],
                 *(f"{name} n=$arg1:s32" for name in names), "before=overwrites total=@total:s64", "starts_a_loop")
    assert found == {**{name: [{"n": n} for n in range(50)] for name in names},
                     "before": [{"total": -1}] * 50, "starts_a_loop": [{}] * 50}


@pytest.mark.parametrize("later", [line_of("probe_entries.c", "second"), "%third", "in_order%return"])
@pytest.mark.parametrize("turn", [1, -1])
def test_an_entry_never_overtakes_another_probe(sonde, program, later, turn):
    found = traced(sonde, *options(["first=in_order", f"then={later}"][::turn]), program)
    assert [hit["event"][:4] for hit in found] == ["firs", "then"] * 50
    assert not probes_of(program)


def test_a_moved_entry_is_listed_as_the_entry(sonde, run, program):
    group = f"test_{uuid.uuid4().hex[:12]}"
    try:
        sonde("probe", "-x", program, f"{group}:pushes=pushes")
        assert "(on pushes@" in sonde("probe", "--list", f"{group}:*").stdout
        run("strip", "--strip-debug", "-o", "bare", program)
        sonde("probe", "-x", "bare", f"{group}:overwrites=overwrites")
        assert "(on overwrites in" in sonde("probe", "--list", f"{group}:*").stdout
    finally:
        sonde("probe", "-d", f"{group}:*")


def placed_by_trace(sonde, program, *args):
    """The kernel's lines for the probes, while they are there."""
    text = sonde("trace", "-o", "/dev/null", "-x", program, *args, "cat", "/sys/kernel/tracing/uprobe_events").stdout
    return "".join(line for line in text.splitlines(True) if f" {program}:" in line)


def test_latency_takes_the_kernels_return_probe_unless_stacks_are_shown(sonde, program):
    lines = placed_by_trace(sonde, program, "--latency", "pushes")
    assert mnemonics(program, lines) == ["push", "push"] and sorted(re.findall("^.", lines, re.M)) == ["p", "r"]
    for wish in ["--slower-than=1s"], ["--by=sym"], ["-g"], ["--filter", "sym == pushes"]:
        assert sorted(mnemonics(program, placed_by_trace(sonde, program, "--latency", "pushes", *wish))) == [
            "push", "ret"]
    assert [row["count"] for row in rows(sonde, "--latency", "pushes", "--by=sym", program)] == [
        row["count"] for row in rows(sonde, "--latency", "pushes", program)] == [65]


def test_unoptimised_parameters_are_read_on_entry(sonde, build, tmp_path):
    program = shutil.copy(build("probe_entries.c", "-O0", "-fcf-protection"), tmp_path)
    assert mnemonics(program, placed_by_trace(sonde, program, "--probe", "overwrites n cell[0]")) == ["push"]
    found = traced(sonde, "--probe", "overwrites n same=cell[0]", program)
    assert [(hit["n"], hit["same"]) for hit in found] == [(n, n) for n in range(50)]


@pytest.mark.unsanitized
@pytest.mark.parametrize("subject", ["sonde", "libc"])
def test_cheap_sites_record_what_exact_ones_do(sonde, run, build, tmp_path, subject):
    if subject == "sonde":
        command = [shutil.copy(sonde.path, tmp_path), "probe", "-x", build("probe_values.c"), "-D", "handle:3 $vars"]
    else:
        command = [shutil.copy(build("probe_strings.c", "-fno-builtin", "-static"), tmp_path)]
    group = f"test_{uuid.uuid4().hex[:12]}"
    among = "^(probe|spec|site|fetch|image|elf|dwarf|out|arena|map|option|text|ctype)" if subject == "sonde" else ""
    assert check_cheap_against_exact(sonde, sonde, run, command, group, ["%di", "%si", "%dx"], 600, among=among) > 2


@pytest.mark.threads
@pytest.mark.needs("root")
def test_busy_probes_are_copied_by_ebpf(sonde, build):
    assert check_busy_probes(sonde, build("probe_busy.c"), 16000).count("eBPF now copies") == 3


@pytest.mark.needs("root")
def test_busy_probes_in_a_pid_namespace(sonde, run, build):
    def confined(*args):
        return run("unshare", "--pid", "--fork", "--mount-proc", sonde.path, *args)

    assert "eBPF now copies" in check_busy_probes(confined, build("probe_busy.c"), 16000)


@pytest.mark.needs("root")
def test_copied_hits_keep_their_order_and_time(sonde, build):
    found = traced(sonde, "--probe", "take kind", "--probe", "timed name:string", build("probe_busy.c"), "together",
                   4000)
    for tid in {hit["tid"] for hit in found}:
        own = [hit for hit in found if hit["tid"] == tid]
        assert [hit.get("kind", hit.get("name")) for hit in own] == [-2, "a", -1, "a", 0, "a", 1, "a"] * 1000
        assert [hit["time"] for hit in own] == sorted(hit["time"] for hit in own)
    assert len(found) == 4 * 8000


@pytest.mark.needs("root")
def test_returns_in_a_process_that_another_run_traces_are_not_copied(sonde, run, build, tmp_path):
    check_two_runs_apart(run, sonde.path, shutil.copy(build("probe_busy.c"), tmp_path))
