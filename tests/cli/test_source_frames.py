"""What every view makes of a runtime's frames, on recordings whose answers are known."""
import gzip
import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from support.page import functions, lines, misfits
from support.report import folded_stacks, totals
from support.source_frames import LIBRARIES, RUNTIME, TOP, Interpreted, entry, job
from support.views import in_both_browsers

MS = 10**6


@pytest.fixture
def library(build):
    return build("named_parts.c", "-shared", "-fPIC")


@pytest.fixture
def data(library):
    return job(library).write()


def stacks(sonde, *options):
    found = Counter()
    for stack, weight in folded_stacks(sonde, "perf.data", "-q", *options):
        found[";".join(stack[1:])] += weight // MS
    return found


def own_costs(sonde, keys="sym", *options):
    return {str(key).removeprefix("[.] "): count
            for key, count in totals(sonde, "perf.data", keys, "-q", *options, field="sample").items()}


@pytest.mark.quick
def test_the_three_choices(sonde, data):
    assert stacks(sonde) == stacks(sonde, "--frames", " Source ") == {
        "<module>;main;score": 45, "<module>;main;score;call_builtin;sort_items": 10,
        "<module>;main;pack;deflate;longest_match": 30, "<module>;main": 10, "start_runtime": 5}
    assert stacks(sonde, "--frames=native") == {
        "start_runtime;run_loop": 55, "start_runtime;run_loop;call_builtin;sort_items": 10, "start_runtime": 5,
        "start_runtime;run_loop;call_builtin;run_loop;call_builtin;deflate;longest_match": 30}
    assert stacks(sonde, "--frames=all")["start_runtime;run_loop;<module>;main;score"] == 45
    assert "source, native or all" in sonde.fails("report", "--frames=python")


def test_self_cost_goes_to_the_innermost_function_of_the_language(sonde, data):
    assert own_costs(sonde) == {"score": 55, "pack": 30, "main": 10, "start_runtime": 5}
    assert own_costs(sonde, "dso") == {"job.py": 95, LIBRARIES["vm"]: 5}
    assert own_costs(sonde, "srcline").items() >= {"job.py:8": 45, "job.py:9": 10, "job.py:4": 30}.items()
    called = {"longest_match": 30, "sort_items": 10, "start_runtime": 5}
    assert own_costs(sonde, "sym", "--frames=native") == {"run_loop": 55, **called}
    assert own_costs(sonde, "sym", "--frames=all") == {"score": 45, "main": 10, **called}


def test_native_code_between_and_around_stays(sonde, library):
    recording = Interpreted(library)
    recording.add(TOP + "main:11;vm/call_builtin;z/PyArray_Sum;vm/call_builtin;vm/run_loop;score:8")
    recording.add("app/embedder;vm/start_runtime;vm/run_loop;pack:3").write()
    assert stacks(sonde) == {"<module>;main;PyArray_Sum;score": 1, "embedder;pack": 1}


def test_folding_loses_no_sample_and_no_function_of_the_language(sonde, library):
    rng, recording, expected = random.Random(18), Interpreted(library), Counter()
    frames = ["vm/run_loop", "vm/sort_items", "z/deflate", "pack:3", "pack:4", "score:8", "main:0", "[a stub]"]
    for _ in range(500):
        stack = ["vm/run_loop", *rng.choices(frames, k=rng.randrange(9))]
        recording.add(stack)
        expected[tuple(frame.partition(":")[0] for frame in stack if ":" in frame)] += 1
    recording.write()
    for choice in "source", "all":
        found = Counter()
        for stack, count in stacks(sonde, "--frames", choice).items():
            found[tuple(name for name in stack.split(";") if name in ("pack", "score", "main"))] += count
        assert found == expected
    assert sum(stacks(sonde, "--frames=native").values()) == 500
    costs = own_costs(sonde)
    for name in "pack", "score", "main":
        assert costs[name] == sum(count for stack, count in expected.items() if stack[-1:] == (name,))


def test_functions_of_one_name_are_told_apart_by_file(sonde, library):
    recording = Interpreted(library)
    recording.add(TOP + "load@/lib/json/__init__.py:3", 2).add(TOP + "load@/lib/yaml/__init__.py:3", 3)
    recording.add(TOP + "_ZN1a1bEv:1").write()
    assert totals(sonde, "perf.data", "dso,sym", field="sample") == {
        ("json/__init__.py", "[.] load"): 2, ("yaml/__init__.py", "[.] load"): 3, ("job.py", "[.] _ZN1a1bEv"): 1}


def test_script(sonde, data):
    text = sonde("script", "--no-inline").stdout
    script = Path("job.py").resolve()
    assert re.search(rf"deflate\+0x\w+ \(.*libz.so\)\n\s+0 pack \({script}:4\)\n\s+0 main \({script}:11\)\n", text)
    assert "run_loop" not in text and "run_loop" in sonde("script", "--frames=all").stdout
    assert "pack" not in sonde("script", "--frames=native", "-F", "ip,sym").stdout


def test_json_of_samples(sonde, data):
    script = str(Path("job.py").resolve())
    lines = sonde("script", "--json", "--no-inline").stdout
    assert f'{{"sym":"pack","dso":"{script}","line":4}},{{"sym":"main","dso":"{script}","line":11}}' in lines
    assert '{"sym":"pack","file":"job.py","line":4}' in sonde("script", "--json", "-F", "sym,srcline").stdout
    samples = sonde.json("data", "convert", "--to-json", "-")["samples"]
    assert len(samples) == lines.count("\n")
    assert any({"ip": "0x0", "symbol": "pack", "dso": "job.py"} in sample["callchain"] for sample in samples)


def test_diff(sonde, library):
    job(library).write("before.data")
    job(library, packing=130).write("after.data")
    rows = [line.split() for line in sonde("diff", "before.data", "after.data").stdout.splitlines()]
    assert ["30.00%", "+35.00%", "job.py", "[.]", "pack"] in [row[:2] + row[-3:] for row in rows]
    assert "longest_match" in sonde("diff", "--frames=native", "before.data", "after.data").stdout


def test_annotate(sonde, data):
    text = sonde("annotate", "--source-only", "score").stdout
    assert re.search(r": 5 +def score.*\n.*\n.*\n +81.82 : 8 +total \+= .*\n +18.18 : 9 ", text)
    assert sonde("annotate", "--stdio", "score").stdout == text
    assert "longest_match" not in sonde("annotate", "--source-only").stdout
    assert "30 samples" in sonde("annotate", "--stdio", "longest_match").stdout
    assert "the hot line" in sonde("annotate", "--json", "score").stdout
    os.utime("job.py", (0, data.stat().st_mtime + 5))
    assert "newer than the recording" in sonde("annotate", "--source-only", "score").stdout


def test_exports(sonde, data):
    sonde("export", "-o", "out.pprof")
    message = gzip.decompress(Path("out.pprof").read_bytes())
    assert b"score" in message and b"job.py" in message and b"run_loop" not in message
    thread = json.loads(sonde("export", "--format", "firefox").stdout)["threads"][0]
    functions, frames, strings = thread["funcTable"], thread["frameTable"], thread["stringArray"]
    lines = {(strings[functions["name"][function]], line)
             for function, line in zip(frames["func"], frames["line"]) if functions["isJS"][function]}
    assert lines == {("<module>", 13), ("main", 11), ("main", 12), ("score", 8), ("score", 9), ("pack", 4)}


@pytest.mark.parametrize("form", [{}, {"pipe": True}, {"compressed": 1}], ids=str)
def test_rewriting_keeps_the_names(sonde, perf, library, form):
    job(library).write("first.data", **form)
    sonde("inject", "-b", "-i", "first.data", "-o", "second.data")
    sonde("repair", "-i", "second.data", "-o", "perf.data")
    assert "job.py" not in sonde("archive", "perf.data").stderr
    assert own_costs(sonde)["score"] == 55
    assert sum(totals(perf, "perf.data", "comm", field="sample").values()) == 100


def test_damaged_and_later_entries(sonde, library):
    recording = Interpreted(library)
    known, cut = 0x7000000000000000, 0x7000000000040000
    recording.put(entry(9, "of a later release"), entry(1, known, 1, RUNTIME, "\x1b[2Jbad", "/a.py", "more"),
                  entry(1, cut, 1, RUNTIME), entry(1, cut, 1, RUNTIME, "after", "/a.py"))
    recording.functions.update(known=known, cut=cut)
    recording.add(TOP + "known:2").add(TOP + "cut:2").write()
    text = sonde("script").stdout
    assert "bad (/a.py:2)" in text and "\x1b" not in text and "after" not in text and "[unknown]" in text


def test_the_verdict_passes_on_a_runtime_s_note(sonde, library):
    recording = Interpreted(library).add("vm/start_runtime;vm/run_loop", 200)
    recording.write()
    assert f"{RUNTIME} functions are not seen" in sonde("report", "--stdio").stderr
    recording.put(entry(2, RUNTIME, "version 9 is not known", "use 8"))
    recording.write()
    warning = sonde("report", "--stdio").stderr
    assert f"{RUNTIME} functions are missing, as version 9 is not known (use 8)" in warning and "seen" not in warning
    job(library, packing=130).write()
    for choice in "source", "all", "native":
        assert sonde("report", "--stdio", "--frames", choice).stderr == ""


def test_terminal_ui(terminal, sonde, data):
    terminal.start(sonde.path, "report", "-q", "--no-children")
    assert re.search(r"55.00% .* job.py +\[.\] score", terminal.wait("source frames (v)"))
    terminal.press("a")
    assert "81.82" in terminal.selected("the hot line")
    terminal.press("q", "v")
    assert re.search(r"30.00% .*\] longest_match", terminal.wait("all frames", "longest_match"))
    terminal.press("v")
    terminal.wait("native frames", "run_loop")
    terminal.press("v")
    terminal.wait("source frames", "score")
    terminal.press("q")
    terminal.finish()
    terminal.start(sonde.path, "report", "-q", "--tui", "-i", "-", before="cat perf.data |")
    terminal.wait("source frames")
    terminal.press("v")
    terminal.wait("cannot be read again")


@in_both_browsers
def test_page(browser, sonde, data):
    def first_rows():
        return [(own, name) for own, _, name, _ in browser.cells("#function-rows tr")[:2]]

    sonde("export", "--source", "-o", "page.html")
    browser.open("page.html")
    assert first_rows() == [("55.00%", "score"), ("30.00%", "pack")]
    own, _ = lines(browser)
    assert own[8][0] == pytest.approx(100 * 45 / functions(browser)["score"][1], abs=0.01)
    assert "the hot line" in own[8][2] and own[9][2].endswith("in sort_items")
    browser.js("page.scope.to = page.profile.slices / 4; page.rescope()")
    summary = browser.text("#summary")
    browser.reload_by(lambda: browser.press("v"))
    assert browser.text("#frames [aria-pressed=true]") == "All" and browser.text("#summary") == summary
    assert first_rows()[0] == ("100.00%", "score") and "run_loop" in browser.js("page.profile.names")
    browser.reload_by(lambda: browser.click("#frames-native"))
    assert "score" not in browser.js("page.profile.names") and not browser.problems
    browser.reload_by(lambda: browser.js("history.back()"))
    assert browser.text("#frames [aria-pressed=true]") == "All" and browser.text("#summary") == summary
    browser.resize(390, 800)
    assert misfits(browser) == []


def test_a_program_that_embeds_the_runtime_keeps_its_own_frames(sonde, library):
    Interpreted(library).add("app/embedder;app/PyRun_Script;app/run_loop;pack:4;z/PyArray_Sum;z/deflate").write()
    assert stacks(sonde) == {"embedder;pack;PyArray_Sum;deflate": 1}
