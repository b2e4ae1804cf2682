"""Random scripts, whose output Python works out too."""
import operator
import random
import statistics

import pytest

pytestmark = [pytest.mark.quick, pytest.mark.parametrize("seed", range(4))]


def wrap(number):
    return (number + 2**63) % 2**64 - 2**63


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": quotient, "&": operator.and_,
              "%": lambda a, b: a - b * quotient(a, b), "|": operator.or_, "^": operator.xor,
              "<<": lambda a, b: a << (b & 63), ">>": lambda a, b: a >> (b & 63)}
OPERATORS = {**ARITHMETIC, "<": operator.lt, ">=": operator.ge, "==": operator.eq, "!=": operator.ne}
VARIABLES = ["a", "b", "c", "g", "t[0]", "t[1]"]


def expression(dice, depth):
    """Its text, and a function from the variables to its value."""
    kind = dice.choice(["number", "variable"] if depth == 0 else
                       ["binary", "binary", "logic", "ternary", "assign", "update", "postfix", "unary", "call"])
    name = dice.choice(VARIABLES)
    if kind == "number":
        number = dice.choice([0, 1, 2, 7, 63, 2**62 + 5, 2**64 - 1])
        return str(number), lambda _: wrap(number)
    if kind == "variable":
        return name, lambda state: state[name]
    (x, first), (y, second), (z, third) = (expression(dice, dice.randrange(depth)) for _ in range(3))

    def store(state, value):
        state[name] = wrap(value)
        return state[name]

    def update(state):
        value = first(state)
        return store(state, ARITHMETIC[sign](state[name], value))

    sign = dice.choice(list(ARITHMETIC if kind == "update" else OPERATORS))
    return {
        "binary": (f"({x} {sign} {y})", lambda state: wrap(OPERATORS[sign](first(state), second(state)))),
        "logic": (f"({x} && {y} || {z})", lambda state: int(bool(first(state) and second(state) or third(state)))),
        "ternary": (f"({x} ? {y} : {z})", lambda state: second(state) if first(state) else third(state)),
        "assign": (f"({name} = {x})", lambda state: store(state, first(state))),
        "update": (f"({name} {sign}= {x})", update),
        "postfix": (f"({name}--)", lambda state: wrap(store(state, state[name] - 1) + 1)),
        "unary": (f"(-~{x})", lambda state: wrap(first(state) + 1)),
        "call": (f"pick({x}, {y})", lambda state: max(first(state), second(state))),
    }[kind]


def test_expressions_have_the_values_and_effects_of_left_to_right_evaluation(sonde, seed):
    dice, state = random.Random(seed), dict.fromkeys(VARIABLES, 0)
    handlers, expected = [], []
    while len(handlers) < 300:
        trial = {**state, "a": 3, "b": 0, "c": -9}
        parts = [expression(dice, 4) for _ in range(3)]
        shown = dice.sample(VARIABLES, 2)
        try:
            for _ in range(2):
                if parts[0][1](trial):
                    parts[1][1](trial)
            expected.append(" ".join(map(str, [parts[2][1](trial), *(trial[name] for name in shown)])))
        except ZeroDivisionError:
            continue
        state = trial
        handlers.append(f"probe begin {{ a = 3; b = 0; c = -9; for (i = 0; i < 2; i++) if ({parts[0][0]})"
                        f" {parts[1][0]};"
                        f' printdln(" ", {parts[2][0]}, {", ".join(shown)}) }}')
    script = "global g, t function pick(x, y) { if (x > y) return x; return y }\n" + "\n".join(handlers)
    assert sonde("stap", "-", input=script + " probe oneshot { }").stdout.splitlines() == expected


def test_a_wrapping_array_is_a_dictionary_that_drops_its_oldest(sonde, seed):
    dice, model, statements, expected = random.Random(seed), {}, [], []
    for _ in range(3000):
        key = (dice.randrange(40), "k" * dice.randrange(20))
        spelled, choice = f'{key[0]}, "{key[1]}"', dice.random()
        if choice < 0.8:
            if key not in model and len(model) == 100:
                del model[next(iter(model))]
            value = dice.randrange(9)
            model[key] = model.get(key, 0) + value
            statements.append(f"t[{spelled}] += {value}")
        elif choice < 0.95:
            model.pop(key, None)
            statements.append(f"delete t[{spelled}]")
        elif choice < 0.96:
            model = {each: value for each, value in model.items() if each[1] != key[1]}
            statements.append(f'foreach ([n, s] in t) if (s == "{key[1]}") delete t[*, s]')
        else:
            expected += [f"{n}{s}{value}" for (n, s), value in sorted(model.items(), key=lambda item: -item[1])[:5]]
            statements.append("foreach (v = [n, s] in t- limit 5) println(n, s, v)")
    script = "global t%[100] probe oneshot {" + ";\n".join(statements) + "}"
    assert sonde("stap", "-", input=script).stdout.splitlines() == expected


def test_aggregates_are_exact(sonde, seed):
    dice = random.Random(seed)
    values = [10**15 + dice.randrange(-10**8, 10**8) for _ in range(500)]
    script = ("global s probe oneshot {" + "".join(f"s <<< {value};" for value in values)
              + 'printdln(" ", @sum(s), @min(s), @max(s), @avg(s), @variance(s)) }')
    *plain, variance = map(int, sonde("stap", "-", input=script).stdout.split())
    assert plain == [sum(values), min(values), max(values), sum(values) // 500]
    assert abs(variance - statistics.variance(values)) <= 1
