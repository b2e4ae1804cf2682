#!/usr/bin/env python3
"""Writes the tapset of `syscall` or of `nd_syscall` from the table: syscalls.py FAMILY TABLE."""
import sys

NEVER_RETURN = {"exit", "exit_group"}
RETURN_ADDRESSES = {"brk", "mmap", "mremap", "shmat"}
# Scripts name these beside the calls that do their work here.
ABSENT = {"send": "s buf_uaddr len flags", "recv": "s buf_uaddr len flags"}
NUMBERS = {"d": "$arg{0} << 32 >> 32", "u": "$arg{0} & 0xffffffff", "o": "$arg{0} & 0xffff"}


def argument(call, position, text):
    """Returns the statements that set its variables, and the expression that shows it."""
    names, kind = text.split(":")
    variable, _, kernel_name = names.partition("=")
    raw = f"$arg{position}"
    if kind == "s":
        quoted = f"{variable} = user_string_quoted({raw})"
        return [quoted, f"{variable}_unquoted = user_string_nofault({raw})"], variable
    if kind == "v":
        return [f"{variable} = __user_argv({raw})"], variable
    statements = [f"{variable} = {NUMBERS.get(kind, '$arg{0}').format(position)}"]
    if kind == "b":
        return statements + [f"buf_str = __buffer_shown({raw}, $arg{position + 1})"], "buf_str"
    if kind == "a":
        return statements + [f"uaddr_{part} = __sockaddr_{part}({raw})" for part in ("af", "ip", "ip_port")], \
            f"__sockaddr_shown({raw})"
    if kind in "po":
        return statements, f'sprintf("{"%p" if kind == "p" else "%#o"}", {variable})'
    shown = f'__show_argument("{call}", "{kernel_name or variable}", {variable})'
    if variable == "sig":
        return statements + [f"sig_name = {shown}"], "sig_name"
    if variable in ("dfd", "dirfd", "flags", "mode", "options", "prot", "whence", "family", "type", "cmd"):
        return statements + [f"{variable}_str = {shown}"], f"{variable}_str"
    return statements, shown


def write_aliases(call, alias, arguments):
    statements, shown = [f'name = "{alias}"'], []
    for position, text in enumerate(arguments, 1):
        more, expression = argument(call, position, text)
        statements += more
        shown.append(expression)
    # The mode means nothing without O_CREAT or O_TMPFILE.
    mode = f' . (flags & 020000100 ? ", " . {shown.pop()} : "")' if call in ("open", "openat") else ""
    statements.append("argstr = " + (' . ", " . '.join(shown) or '""') + mode)
    print(f'probe syscall.{alias} = __syscall("{call}") ? {{ {"; ".join(statements)} }}')
    if call not in NEVER_RETURN:
        print(f'probe syscall.{alias}.return = __syscall("{call}").return ? {{ name = "{alias}"; retval = $return; '
              f'retstr = return_str({2 if call in RETURN_ADDRESSES else 1}, $return) }}')


def write_second_names(call, alias):
    for suffix in [""] if call in NEVER_RETURN else ["", ".return"]:
        print(f"probe nd_syscall.{alias}{suffix} = syscall.{alias}{suffix} ? {{ }}")


def main(family, table):
    with open(table, encoding="utf-8") as lines:
        rows = [line.split() for line in lines if not line.startswith("#")]
    for names, *arguments in rows:
        call, _, alias = names.partition(">")
        if family == "syscall":
            write_aliases(call, alias or call, arguments)
        else:
            write_second_names(call, alias or call)
    for call, variables in ABSENT.items():
        zeros = "".join(f"; {variable} = 0" for variable in variables.split())
        print(f'probe {family}.{call} = never {{ name = "{call}"; argstr = ""{zeros} }}')
        print(f'probe {family}.{call}.return = never {{ name = "{call}"; retval = 0; retstr = "" }}')


if __name__ == "__main__":
    main(*sys.argv[1:])
