"""What a handler reads is fetched at the hit or refused, whatever way its address takes through the script."""
import pytest

from support import TOP

pytestmark = pytest.mark.needs("root", "uprobes")


@pytest.fixture
def stap(sonde, build):
    def call(*arguments, **settings):
        return sonde("stap", "--target-only", "-c", build("leaky.c", "-O1", "-g"), *arguments, **settings)

    return call


def at_walk(body, before=""):
    return "-e", f'{before}\nprobe process.function("walk") {{ {body} }}'


def test_addresses_are_followed_through_locals_calls_branches_and_bounded_loops(stap):
    before = """global flip
                function after(link) { return link->next }
                function add(a, b) { return a + b }
                function last(link) { if (link->next) next; return link->value }
                function last(link) { return after(link)->value }
                probe walking = process.function("walk") { head = $first; unused = $no_such->thing }"""
    script = before + """probe walking {
        printf("%d %d %d", after(after(head))->value, user_long(add(head, 0)), last(head))
        printf(" %d", ((flip = !flip) ? head : $other)->value)
        for (p = head; i < 8 && p; p = p->next) { printf(" [%d]", p->value); i++ }
        if ($round == 1) q = $other
        try { printf(" %d", q->value) } catch { print(" fault") }
        printf(" %d %d %#.2M\\n", @choose_defined($missing, -1), @defined(head->next->value), $other) }"""
    assert stap("-e", script).stdout.splitlines() == [
        "3 1 2 1 [1] [2] [3] fault -1 1 3200", "30 1 2 50 [1] [2] [30] 50 -1 1 3200",
        "300 1 2 1 [1] [2] [300] fault -1 1 3200"]


def test_only_what_is_used_is_fetched(stap):
    listing = stap("-p2", *at_walk("p = $first->next; x = $other->value; println(p->value, $round, $round)")).stdout
    assert listing.partition("# fetched at the hit\n")[2].split() == ["($first->next)->value", "$round"]


def test_an_entry_value_may_use_the_scripts_state(stap):
    script = """global calls
                probe process.function("walk").return { println(@entry(++calls * 10 + $round), " ", calls) }"""
    assert stap("-e", script).stdout.splitlines() == ["10 1", "21 2", "32 3"]


@pytest.mark.parametrize("body, before, reason", [
    ("for (p = $first; p; p = p->next) println(p->value)", "", "walk along a list"),
    ("println(size($first))", "function size(p) { return p ? 1 + size(p->next) : 0 }", "changes in a recursion"),
    ("println(user_long(kept)); kept = $first", "global kept", "depends on a global"),
    ('println(user_string(strtol("10", 16)))', "", "worked out by the handler"),
    ("p = 5; println(p->value)", "", "@cast"),
])
def test_a_read_that_the_hit_cannot_make_is_refused_with_its_line(stap, body, before, reason):
    message = stap(*at_walk(body, before), status=1).stderr
    assert message.startswith("sonde: <input>:") and reason in message and "^" in message


def test_a_missing_variable_is_an_error_unless_it_may_be_skipped(stap):
    assert "first" in stap(*at_walk("println($frist)"), status=1).stderr.splitlines()[-1]
    assert stap("--skip-badvars", *at_walk("print($frist)")).stdout == "000"


def test_the_leak_finder_names_the_function_that_leaks(stap):
    lines = stap(TOP / "examples/leaks.stp").stdout.splitlines()
    assert [line for line in lines if "bytes in" in line] == ["700 bytes in 7 blocks"]
    assert "leaky+" in "".join(lines[1:3]) and "tidy" not in "".join(lines)


def test_the_other_examples(stap):
    assert stap(TOP / "examples/latency.stp", "tidy").stdout.startswith("70 calls of tidy\n")
    failures = stap(TOP / "examples/failures.stp").stdout.splitlines()
    assert ["ENOENT", "/no/such/file"] in [line.split()[2:] for line in failures]
