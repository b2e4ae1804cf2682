"""`sonde trace` on probes and events."""
import json
import random
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from support import wait_for
from support.tracing import counts, hits, probes_on, rows

pytestmark = pytest.mark.needs("uprobes")
NAMES = ["apple", "pear", 'a "fig"\033[0m\n']
SPEC = "handle order->id order->kind order->change order->name:string"


def expected(count):
    return [{"id": n, "kind": n % 4, "change": n % 7 - 3, "name": NAMES[n % 3]} for n in range(count)]


@pytest.fixture
def orders(build, tmp_path):
    """A copy of the test's own, so that the probes on it are the test's own too."""
    program = shutil.copy(build("orders.c"), tmp_path)
    yield program
    assert probes_on(program) == []


def feed(process, count):
    process.stdin.write(f"{count}\n")
    process.stdin.flush()


@pytest.mark.quick
def test_each_hit_has_its_fields(sonde, orders):
    found = hits(sonde, "-x", orders, "--probe", SPEC, "--", orders, 30)
    assert [{name: hit[name] for name in ("id", "kind", "change", "name")} for hit in found] == expected(30)
    assert {(hit["event"], hit["comm"]) for hit in found} == {("handle", "orders")}


def test_text_has_one_line_for_each_hit_whatever_its_strings_hold(sonde, orders):
    lines = sonde("trace", "--probe", SPEC, "--", orders, 3).stdout.splitlines()
    assert [re.sub(r"^ *\d+\.\d{3} orders/\d+ ", "", line) for line in lines] == [
        'handle: id=0 kind=0 change=-3 name="apple"',
        'handle: id=1 kind=1 change=-2 name="pear"',
        r'handle: id=2 kind=2 change=-1 name="a \"fig\"\x1b[0m\x0a"',
    ]


def test_times_can_be_those_of_the_clock(sonde, orders):
    before = time.monotonic()
    milliseconds = float(sonde("trace", "-T", "--probe", "handle", "--", orders, 1).stdout.split()[0])
    assert before < milliseconds / 1000 < time.monotonic()


@pytest.mark.threads
def test_hits_of_many_threads_are_all_there_in_time_order(sonde, orders):
    found = hits(sonde, "--probe", "handle order->id", "--", orders, 1000, 4)
    assert sorted(Counter(hit["tid"] for hit in found).values()) == [1000] * 4
    times = [hit["time"] for hit in found]
    # A thread that is preempted between stamping a hit and publishing it delivers that one late.
    assert sum(later < earlier for earlier, later in zip(times, times[1:])) <= 4


def test_a_function_is_found_in_a_library_and_probes_repeat(sonde, orders, tmp_path):
    found = counts(sonde, "event", "--probe", "handle", "--probe", "pthread_join", "--", orders, 5, 3)
    assert found == {"handle": 15, "pthread_join": 2}


def test_stacks_are_printed_and_counted(sonde, orders):
    first = hits(sonde, "-g", "--probe", "handle", "--", orders, 1)[0]["stack"]
    assert first[:4] == ["handle", "from_batch", "serve", "main"] and first[-1] == "_start"
    by_stack = rows(sonde, "--by", "stack", "--probe", "handle", "--", orders, 40)
    assert [(row["stack"][1], row["count"]) for row in by_stack] == [("from_web", 30), ("from_batch", 10)]
    text = sonde("trace", "-g", "--probe", "handle", orders, 1).stdout
    assert re.search(r"\n +from_batch \(orders\) orders.c:\d+\n", text)


def test_keys_sums_and_histograms(sonde, orders):
    found = rows(sonde, "--probe", SPEC, "--by", "kind, order->name", "--by", "SYM,srcline", "--sum", "id",
                 "--hist", "change", "--", orders, 500)
    assert len(found) == 12
    assert [row["sum"] for row in found] == sorted((row["sum"] for row in found), reverse=True)
    for row in found:
        own = [order for order in expected(500) if (order["kind"], order["name"]) == (row["kind"], row["order->name"])]
        changes = sorted(order["change"] for order in own)
        assert (row["count"], row["sum"], row["SYM"]) == (len(own), sum(order["id"] for order in own), "handle")
        assert (row["min"], row["p50"], row["max"]) == (changes[0], changes[(len(own) - 1) // 2], changes[-1])
        assert row["histogram"] == [{"min": low, "max": high, "count": sum(low <= n <= high for n in changes)}
                                    for low, high in ((-3, -2), (-1, -1), (0, 0), (1, 1), (2, 3))]
        assert row["srcline"].startswith("orders.c:")


def test_a_text_summary(sonde, orders):
    assert sonde("trace", "--probe", SPEC, "--by", "name", "--sum", "id", "--", orders, 5).stdout.splitlines() == [
        "  count  sum(id)  name",
        "      2        5  pear",
        "      2        3  apple",
        r'      1        2  a "fig"\x1b[0m\x0a',
    ]


def random_filter(chance, depth=0):
    """The same condition for sonde and for Python."""
    if depth < 3 and chance.random() < 0.7:
        (left, left_py), (right, right_py) = random_filter(chance, depth + 1), random_filter(chance, depth + 1)
        return chance.choice([(f"{left} && {right}", f"{left_py} and {right_py}"),
                              (f"({left}||{right})", f"({left_py} or {right_py})"),
                              (f"!({left})", f"not ({left_py})")])
    field, operator = chance.choice(["id", "kind", "change"]), chance.choice("== != < <= > >= &".split())
    number = chance.choice([-2, -1, 0, 1, 2, 3, 20, 257, 2**32 + 1])
    return chance.choice([(f"{field} {operator} {number}",) * 2] * 3 + [
        ('name == "pear"', 'name == "pear"'), ("name ~ 'a*'", 'name[0] == "a"'), ("name != apple", 'name != "apple"'),
        ("comm == orders", "True"), ("sym ~ [x]*", "False")])


def test_filters_agree_with_python_wherever_they_run(sonde, orders):
    chance = random.Random(6)
    filters = [random_filter(chance) for _ in range(12)]
    options = [option for index, (text, _) in enumerate(filters)
               for option in ("--probe", f"filter{index}={SPEC}", "--filter", text)]
    found = hits(sonde, *options, "--", orders, 42)
    for index, (text, condition) in enumerate(filters):
        passing = [order["id"] for order in expected(42) if eval(condition, order)]
        assert [hit["id"] for hit in found if hit["event"] == f"filter{index}"] == passing, text


def test_the_kernel_gets_the_part_of_a_filter_that_it_can_test(sonde, orders):
    result = sonde("trace", "-v", "--probe", SPEC, "--filter", 'id < 3 && tid > 0 && !(name ~ "p*")', orders, 9)
    assert 'by: id < 3 && !(name ~ "p*")\n' in result.stderr
    assert len(result.stdout.splitlines()) == 2


@pytest.mark.parametrize("options, message", [
    (["--by", "kinds"], "did you mean 'kind'"),
    (["--sum", "name"], "'name' is not a number"),
    (["--hist", "duration"], "--latency"),
    (["--filter", "id =="], "expected a number or a string"),
    (["--filter", "id == five"], "'id' is a number"),
    (["--filter", "name > 3"], "'name' is text"),
    (["--filter", "(" * 65 + "id == 1" + ")" * 65], "more than 64 deep"),
    (["--filter", "id == 1 || " * 400 + "id == 1"], "longer than 4000 bytes"),
    (["--slower-than", "1ms"], "needs --latency"),
    (["--probe", "no_such_function"], "no_such_function"),
    (["-o", "no/such/folder"], "no/such/folder"),
    (["-s"], "system calls"),
])
def test_a_mistake_is_named_before_the_command_runs(sonde, orders, tmp_path, options, message):
    assert message in sonde.fails("trace", "-x", orders, "--probe", SPEC, *options, "--", "touch", "ran")
    assert not (tmp_path / "ran").exists()


def test_max_events_and_duration_end_the_run(sonde, orders):
    assert [hit["id"] for hit in hits(sonde, "--probe", SPEC, "--max-events", 3, "--", orders, 10**12)] == [0, 1, 2]
    assert rows(sonde, "-x", orders, "--probe", "handle", "--by", "comm", "--duration", "50ms", "sleep", 1000) == []


def test_results_go_to_the_file_and_the_status_is_the_commands(sonde, orders, tmp_path):
    script = f"{orders} 4; echo own; exit 3"
    result = sonde("trace", "-x", orders, "--probe", "handle", "-o", "hits", "sh", "-c", script, status=3)
    assert result.stdout == "own\n"
    assert len((tmp_path / "hits").read_text().splitlines()) == 4


@pytest.mark.threads
def test_intervals_are_printed_live_and_reset(sonde, orders):
    tracer = sonde.start("trace", "--json", "--probe", "handle", "--by", "comm", "-I", 20, "--", orders, "-")
    for count in (5, 8):
        feed(tracer, count)
        while count > 0:
            count -= sum(row["count"] for row in json.loads(tracer.stdout.readline())["rows"])
        assert count == 0
    assert all(json.loads(line)["rows"] == [] for line in tracer.communicate()[0].splitlines())
    assert tracer.returncode == 0


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_ends_an_attached_run_and_removes_its_probes(sonde, run, orders, ending):
    target = run.start(orders, "-")
    feed(target, 0)
    target.stdout.readline()
    tracer = sonde.start("trace", "--json", "--probe", "handle", "--by", "pid", "-I", 20, "-p", target.pid)
    tracer.stdout.readline()
    feed(target, 9)
    target.stdout.readline()
    tracer.send_signal(getattr(signal, ending))
    found = [row for line in tracer.stdout for row in json.loads(line)["rows"]]
    tracer.wait()
    assert sum(row["count"] for row in found if row["pid"] == target.pid) == 9
    assert target.poll() is None


def test_a_closed_pipe_ends_the_run_and_removes_its_probes(sonde, run, orders):
    result = run("sh", "-c", f'"$0" trace --probe handle -- {orders} 1000000000000 | head -n 1', sonde.path)
    assert len(result.stdout.splitlines()) == 1


def test_two_runs_share_a_program_and_a_later_run_cleans_up_after_a_killed_one(sonde, orders):
    killed, living = (sonde.start("trace", "--probe", "handle", "--", orders, "-") for _ in range(2))
    for tracer in (killed, living):
        feed(tracer, 0)
        assert tracer.stdout.readline() == "done\n"
    assert len(probes_on(orders)) == 2
    killed.kill()
    killed.communicate()
    wait_for(lambda: len(hits(sonde, "--probe", "handle", "--", orders, 1)) == len(probes_on(orders)) == 1)
    assert living.communicate("2\n")[0].count("handle") == 2


def test_every_page_fault_is_counted_where_it_happens(sonde, build):
    program = build("touch_pages.c")
    for event in ("perf.sw.page_faults.sample(1)", "page-faults"):
        found = rows(sonde, "-e", event, "--by", "comm,sym", "--", program, 700)
        assert found[0] == {"comm": "touch_pages", "sym": "touch", "count": 700}
    assert 6 <= counts(sonde, "sym", "-e", "perf.sw.page_faults.sample(100)", "--", program, 700)["touch"] <= 8
    pages = [hit["addr"] for hit in hits(sonde, "-e", "page-faults", "--filter", "sym == touch", "--", program, 3)]
    assert pages[2] - pages[1] == pages[1] - pages[0] >= 4096


def test_different_events_are_not_added_up(sonde, build):
    found = rows(sonde, "-e", "page-faults,sched:sched_process_exit", "--by", "comm", "--", build("touch_pages.c"), 9)
    assert [row["event"] for row in found] == ["page-faults", "sched:sched_process_exit"]


def test_a_field_keeps_clear_of_the_names_that_json_uses(sonde):
    hit, = hits(sonde, "-e", "sched:sched_process_exit", "--", "true")
    assert (hit["field.comm"], hit["field.pid"] > 0, hit["comm"]) == ("true", True, "true")


@pytest.mark.needs("uprobes")
def test_a_markers_arguments_take_names_and_types(sonde, build):
    program = build("marker_text.c")
    found = hits(sonde, "--probe", "%shop:word text=arg2:string $arg1", "--", program, "tea", "milk")
    assert [(hit["text"], hit["arg1"]) for hit in found] == [("tea", -1), ("milk", -2)]
    assert "'arg3' is not an argument" in sonde.fails("trace", "--probe", "%shop:word arg3", "--", program)


@pytest.mark.needs("uprobes")
def test_floating_point_fields_are_not_taken_for_their_bits(sonde, build):
    program = build("priced_items.c", "-O0")
    probe = ["--probe", "sell item->price item->weight bits=item->weight:x32"]
    found = hits(sonde, *probe, "--", program)
    assert [(hit["price"], hit["weight"]) for hit in found] == [(1.5, 0.1), (-1e300, 3), (0.1 + 0.2, "inf")]
    assert found[1]["bits"] == 0x40400000 and "price__real" not in found[1]
    assert counts(sonde, "price", *probe, "--filter", "price < 0 || weight == 0.1", "--", program) == {
        1.5: 1, -1e300: 1}
    assert "not a whole number" in sonde.fails("trace", *probe, "--sum", "price", "--", program)


def test_a_default_period_that_gives_no_hits_is_explained(sonde):
    assert "add .sample(1)" in sonde("trace", "-e", "perf.sw.page_faults", "--", "true").stderr
    assert "no hits" not in sonde("trace", "-e", "perf.sw.page_faults.sample(1)", "--", "true").stderr


@pytest.mark.needs("uprobes")
def test_a_user_is_told_that_probes_need_root(unprivileged, build):
    assert "adding probes needs root" in unprivileged.fails("trace", "--probe", "sell", build("priced_items.c"))
