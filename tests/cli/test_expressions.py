"""The expression language, by way of print formats, against the C compiler."""
import random
import struct
import subprocess

import pytest

from support import perfdata as pd

FIELDS = [("long a", 8, 8, 1), ("unsigned long b", 16, 8, 0), ("int c", 24, 4, 1), ("unsigned char d[4]", 28, 4, 0)]
LAYOUT = "<8xqQi4s"
SHIFTS = ["<<", ">>"]
STRONGER_THAN_SHIFTS = "+ - * / %".split()
WEAKER_THAN_SHIFTS = "< <= > >= == != & ^ | && ||".split()


def random_operand(chance, depth):
    """Its type has 64 bits, as all of sonde's arithmetic has."""
    if depth and chance.random() < 0.4:
        cast = chance.choice(["(long)", "(unsigned long)", "(long)(short)", "(long)(unsigned char)", "(long)!",
                              "-(long)", "~(unsigned long)"])
        return f"{cast}({random_expression(chance, depth - 1)})"
    return chance.choice(["REC->a", "REC->b", "(long)REC->c", f"(long)REC->d[{chance.randrange(4)}]", "0L", "-1L",
                          "3UL", "017L", "(long)'x'", f"{chance.getrandbits(64):#x}L", f"{chance.randrange(999)}L"])


def random_expression(chance, depth):
    """Without brackets, so that precedence decides. Divisors and shift counts are those that C defines."""
    text, operator = random_operand(chance, depth), None
    for _ in range(chance.randrange(5)):
        operator = chance.choice(SHIFTS + WEAKER_THAN_SHIFTS + ([] if operator in SHIFTS else STRONGER_THAN_SHIFTS * 3))
        if operator in SHIFTS:
            text += f" {operator} {chance.randrange(64)}"
        elif operator in "/%":
            text += f" {operator} {chance.choice(['7L', '-3L', '1000UL', '(REC->a & 255 | 2)'])}"
        else:
            text += f" {operator} {random_operand(chance, depth)}"
    if depth and chance.random() < 0.3:
        text += f" ? {random_operand(chance, depth - 1)} : {random_expression(chance, depth - 1)}"
    return text


def test_values_are_those_that_c_gives(sonde, tmp_path):
    chance = random.Random(1)
    expressions = [f"(unsigned long)({random_expression(chance, 3)})" for _ in range(400)]
    hits = [struct.pack(LAYOUT, chance.choice([0, -1, 5, -2**63, chance.randrange(-2**63, 2**63)]),
                        chance.choice([0, 5, 2**64 - 1, chance.getrandbits(64)]), chance.randrange(-9, 9),
                        chance.randbytes(4)) for _ in range(20)]
    arguments = f'"{" %lu" * len(expressions)}\\n", {", ".join(expressions)}'
    (tmp_path / "print.c").write_text(f"""
        #include <stdio.h>
        int main(void) {{
            struct {{ long common; {"; ".join(field[0] for field in FIELDS)}; }} REC[1];
            while (fread(REC, sizeof REC, 1, stdin))
                printf({arguments});
        }}""")
    subprocess.run(["cc", "-w", "-fwrapv", "print.c", "-o", "print"], cwd=tmp_path, check=True)
    expected = subprocess.run([tmp_path / "print"], input=b"".join(hits), stdout=subprocess.PIPE, check=True).stdout

    rec = pd.Recording(pd.Event("a:b", pd.TRACEPOINT, 7, pd.TID | pd.RAW, fields=FIELDS, print_format=arguments))
    for hit in hits:
        rec.sample(1, 0, raw=hit)
    found = sonde("script", "-i", rec.write("perf.data"), "-F", "trace").stdout.split()
    assert len(found) == len(hits) * len(expressions)
    for expression, ours, theirs in zip(expressions * len(hits), found, expected.decode().split(), strict=True):
        assert ours == theirs, expression


@pytest.mark.parametrize("expression, text", [
    ("REC->a / REC->c", str(-2**63)),
    ("REC->a % REC->c", "0"),
    ("REC->a % REC->b", "0"),
    ("(REC->c << 64) | (REC->c >> REC->c)", "0"),
    ("REC->c" + " + REC->c" * 4000, "-4001"),
    ("REC->c" + " + REC->c" * 5000, "a="),
    ("(int)" * 5000 + "REC->c", "a="),
    ('REC->c * "text"', "a="),
], ids=lambda text: text[:30])
def test_what_c_leaves_undefined_or_refuses(sonde, expression, text):
    """A format that is refused shows its fields by name."""
    rec = pd.Recording(pd.Event("a:b", pd.TRACEPOINT, 7, pd.TID | pd.RAW, fields=FIELDS,
                                print_format=f'"%ld", {expression}'))
    rec.sample(1, 0, raw=struct.pack(LAYOUT, -2**63, 0, -1, b""))
    assert sonde("script", "-i", rec.write("perf.data"), "-F", "trace").stdout.startswith(text)
