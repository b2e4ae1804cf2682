"""--latency through tail calls and goroutines, --until, $retval, and what a summary shows. Each question is asked
live and of a recording."""
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from support import OUTER_ENVIRONMENT, PROGRAMS
from support.tracing import assert_within_bounds, counts, hits

pytestmark = pytest.mark.needs("uprobes")


@pytest.fixture
def program(build):
    return build("timed_spans.c")


@pytest.fixture(params=["live", "recorded"])
def ask(request, sonde):
    def summary(what, question, *command):
        if request.param == "live":
            return sonde.json("trace", "--json", *what, *question, "--", *command)
        sonde("trace", "record", *what, "--", *command)
        return sonde.json("trace", "--json", "-i", "perf.data", *question)
    return summary


def timed(summary):
    assert_within_bounds(summary["rows"], Path("bounds").read_text())
    return sum(row["count"] for row in summary["rows"]), summary["unfinished"], summary["unpaired"]


@pytest.mark.parametrize("function, expected", [("only_jumps", (8, 4, 0)), ("sometimes_jumps", (12, 0, 0)),
                                                ("even", (36, 0, 0))])
@pytest.mark.parametrize("cc, level", [("gcc", "-O2"), ("clang", "-Os")])
def test_a_tail_call_is_followed_to_its_return(ask, build, cc, level, function, expected):
    summary = ask(["--latency", f"{function} n $retval"], ["--by", "n,$retval"],
                  build("timed_spans.c", level, cc=cc), function)
    assert timed(summary) == expected
    for row in summary["rows"]:
        assert row["$retval"] == (-1 if function == "sometimes_jumps" and row["n"] % 2 == 0 else row["n"] % 3 - 1)


def test_a_function_and_its_callee_are_timed_together(sonde, program):
    found = counts(sonde, "event", "--latency", "[om]*[se]", "--", program, "only_jumps")
    assert found == {"only_jumps": 8, "middle": 12}


@pytest.mark.parametrize("flags, spec", [([], "main.serve n"), (["-ldflags=-s -w"], "main.serve n=%ax:s64")])
def test_goroutines_are_timed_while_their_stacks_grow(ask, run, flags, spec):
    run("go", "build", *flags, "-o", "app", PROGRAMS / "timed_goroutines.go", env=OUTER_ENVIRONMENT)
    assert timed(ask(["--latency", spec], ["--by", "n"], "./app")) == (40, 0, 0)


def test_markers_pair_by_thread(ask, program):
    assert timed(ask(["--latency", "%begin n=arg1", "--until", "%end"], ["--by", "n"], program, "marks")) == (12, 0, 0)


@pytest.mark.parametrize("match", ["n=job", " PID , n = job"])
def test_a_shared_field_pairs_across_threads(ask, program, match):
    summary = ask(["--latency", "submit n", "--until", "complete job status", "--match", match], ["--by", "n,status"],
                  program, "queue")
    assert timed(summary) == (12, 1, 1)
    assert all(row["status"] == row["n"] % 2 for row in summary["rows"])


@pytest.mark.parametrize("nested, depth, expected", [([], 5, (1, 4, 4)), (["--nested"], 5, (5, 0, 0)),
                                                     (["--nested"], 65537, (32769, 32768, 32768))])
def test_spans_nest_on_request(ask, build, nested, depth, expected):
    summary = ask(["--latency", "opens n", "--until", "closes n", *nested, "-m", "16M"], ["--by", "n,end_n"],
                  build("timed_nesting.c"), depth)
    assert (len(summary["rows"]), summary["unfinished"], summary["unpaired"]) == expected
    assert all(row["n"] == row["end_n"] for row in summary["rows"])


def test_other_threads_do_not_end_a_span(ask, program):
    assert timed(ask(["--latency", "submit", "--until", "complete"], [], program, "queue")) == (0, 13, 13)


def test_a_tracepoint_can_be_either_end(ask, program):
    summary = ask(["--latency", "syscalls:sys_enter_clock_nanosleep", "--until", "complete job"], ["--by", "job"],
                  program, "queue")
    assert sorted(row["job"] for row in summary["rows"] if row["min"] >= 500000) == list(range(12))
    summary = ask(["--latency", "last n", "--until", "syscalls:sys_exit_clock_nanosleep"], ["--by", "n,ret"],
                  program, "marks")
    assert sum(row["min"] >= 1000000 + 500000 * row["n"] and row["ret"] == 0 for row in summary["rows"]) == 12


def test_one_place_times_the_gaps_between_its_hits(ask, program):
    summary = ask(["--latency", "complete job", "--until", "complete"], ["--filter", "job > 0"], program, "queue")
    row, = summary["rows"]
    assert (row["count"], summary["unfinished"], summary["unpaired"]) == (11, 1, 0) and row["min"] >= 500000


@pytest.mark.parametrize("what", [["--latency", "last"], ["--probe", "last%return"], ["--probe", "last%return $retval"],
                                  ["--latency", "middle", "--until", "last%return"]])
def test_the_result_is_a_key_without_being_named(sonde, program, what):
    expected = {-1: 2, 0: 2, 1: 2}
    assert counts(sonde, "$retval", *what, "--", program, "sometimes_jumps") == expected


def test_the_result_can_be_filtered(sonde, program):
    found = hits(sonde, "--latency", "last n", "--filter", "$retval < 0", "--slower-than", "1us", program, "marks")
    assert sorted(hit["n"] for hit in found) == [0, 3, 6, 9]


def test_a_summary_shows_the_top_rows_and_histograms_on_request(sonde, build):
    sonde("trace", "record", "--latency", "risky n", "--", build("timed_calls.cc"), "risky", 60)
    text = sonde("trace", "-i", "perf.data", "--by", "n").stdout
    assert len(re.findall(r"^ +1 ", text, re.M)) == 20 and "|#" not in text
    assert "# 10 more rows, with a count of 10" in text and "# 30 calls never returned" in text
    assert "more rows" not in sonde("trace", "-i", "perf.data", "--by", "n", "--limit", 0).stdout
    assert sonde("trace", "-i", "perf.data", "--by", "n", "--limit", 3, "--hist", "duration").stdout.count("|#") == 3
    every = sonde.json("trace", "--json", "-i", "perf.data", "--by", "n")["rows"]
    top = sonde.json("trace", "--json", "-i", "perf.data", "--by", "n", "--limit", 5)
    assert len(every) == 30 and top["more_rows"] == 25
    assert [row["max"] for row in top["rows"]] == sorted((row["max"] for row in every), reverse=True)[:5]


def test_a_sum_by_stack_is_a_flame_graph(sonde, program):
    question = ["--by", "comm,stack", "--sum", "n"]
    live = sonde("trace", "--probe", "last n", *question, "--format", "folded", program, "marks").stdout
    assert re.fullmatch(r"timed_spans;\S+;mark;last 66\n", live)
    sonde("trace", "record", "-g", "--probe", "last n", program, "only_jumps")
    sonde("trace", "-i", "perf.data", *question, "-o", "sum.svg")
    titles = [title.text for title in ElementTree.parse("sum.svg").iter("{http://www.w3.org/2000/svg}title")]
    assert {f"{name} ({66 + 2 + 5 + 8 + 11} n, 100.00%)" for name in ("all", "main", "last")} <= set(titles)


@pytest.mark.parametrize("args, said", [
    (["--until", "last"], "needs a --latency"),
    (["--latency", "last", "--nested"], "for the spans of --until"),
    (["--latency", "last", "--until", "last", "--nested"], "different places"),
    (["--latency", "%begin"], "name the end with --until"),
    (["--latency", "last", "--match", "n"], "--until"),
    (["--latency", "submit n", "--until", "complete job", "--match", "n"], "complete has no field 'n'"),
    (["--latency", "submit n", "--until", "complete", "--match", "a,b"], "--match takes"),
    (["--latency", "submit $retval"], "returns nothing"),
    (["--probe", "last", "--format", "svg"], "needs --by stack"),
    (["--probe", "last", "--by", "stack", "--format", "png"], "svg or folded"),
    (["--probe", "last", "--by", "path"], "only system calls"),
    (["--probe", "last", "--limit", "-1"], "number of rows"),
])
def test_a_bad_question_is_refused(sonde, program, args, said):
    assert said in sonde.fails("trace", *args, "--", program, "queue")
