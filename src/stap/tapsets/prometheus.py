#!/usr/bin/env python3
"""Writes the macros that print an array in Prometheus's text format, for each number of keys.

After the array come the metric's name and a label for each key. The _map forms then take a function for the value and
one for each key, which the _unquoted forms expect to quote its own result.
"""
MOST_KEYS = 9


def macro(count, suffix, mapped, quoted):
    keys = range(count)
    parameters = ["array", "name", *(f"label{n}" for n in keys)]
    parameters += ["of_value", *(f"of_key{n}" for n in keys)] if mapped else []

    def shown(function, variable):
        return f"sprint(@{function}({variable}))" if mapped else f"sprint({variable})"

    quote = "string_quoted" if quoted else ""
    labels = "".join(f'@label{n}, {quote}({shown(f"of_key{n}", f"__key{n}")}), ' for n in keys)
    return (f'@define prometheus_dump_array{count}{suffix}({", ".join(parameters)}) %(\n'
            f'  foreach (__value = [{", ".join(f"__key{n}" for n in keys)}] in @array)\n'
            f'    printf("%s{{{",".join(["%s=%s"] * count)}}} %s\\n", @name, '
            f'{labels}{shown("of_value", "__value")})\n%)')


if __name__ == "__main__":
    for number in range(1, MOST_KEYS + 1):
        print(macro(number, "", mapped=False, quoted=True))
        print(macro(number, "_map", mapped=True, quoted=True))
        print(macro(number, "_map_unquoted", mapped=True, quoted=False))
