"""Scripts of `sonde stap` whose answers tests/programs/script_target.c knows, for the host and for guests."""
import shlex

from support import TOP


def stap(sonde, script, *command, options=("--target-only",), **settings):
    """The lines that the script prints."""
    target = ["-c", shlex.join(map(str, command))] if command else []
    return sonde("stap", *options, "-e", script, *target, **settings).stdout.splitlines()


def live_references(pattern):
    return sorted((TOP / "tests/data/stap/live").glob(f"{pattern}.stp"))


def check_reference(sonde, script, program, options=("--target-only",)):
    """scripts/stap-reference had the real SystemTap make the expected file."""
    command = f"{program}{script.read_text().splitlines()[0][1:]}"
    assert sonde("stap", *options, script, program, "-c", command).stdout == script.with_suffix(".out").read_text()


def check_system_calls(sonde, program, options=("--target-only",)):
    script = """
        probe syscall.openat, nd_syscall.{write,lseek} {
            if (pid() == target() && !isinstr(argstr, "\\"/")) println(name, " ", argstr) }
        probe syscall.openat.return { if (pid() == target() && @entry(user_string($filename, "")) == "missing")
            println(retstr) }
        probe syscall.read.return { if ($fd == 77) println(user_string_n(@entry($buf), retval), " ", $count) }"""
    assert stap(sonde, script, program, "files", options=options)[-6:] == [
        r'openat AT_FDCWD, "made \"here\"", O_RDWR|O_CREAT, 0640', r'write 77, "one\ntwo", 7', "lseek 77, 4, SEEK_SET",
        "two 3", 'openat AT_FDCWD, "missing", O_RDONLY', "-2 (ENOENT)"]


def check_functions(sonde, program):
    script = """
        probe process.function("serve") { printf("%s %d %d %d %d %s %d\\n", ppfunc(), $order->id, $order->sizes[$item],
                                                 $order->change, $order->next->id, user_string($reply), $served) }
        probe process.function("serve").return {
            printf("%d %d %d %s %d\\n", $return, $order->id, @entry($order)->id, user_string(@entry($reply)), $served) }
        probe process.function("descend").return { printf("%d:%d,", @entry($depth), $return) }
        probe process.function("spread") { println(long_arg(8), int_arg(9), $i) }"""
    assert stap(sonde, script, program, "orders") == [
        "serve 1 10 -3 9 waiting 7", "-2 1 2 served 8", "serve 2 11 -3 9 waiting 8", "-1 2 3 served 9",
        "serve 3 12 -3 9 waiting 9", "0 3 4 served 10", "0:0,1:1,2:3,3:6,4:10,8-9-9"]


COUNT_SEEKS = """
    global calls, tasks, last, disorder
    probe syscall.lseek { if (fildes == -5) { calls++; tasks[pid() == target(), pid() == tid()] += offset
                                              disorder += ktime_get_ns() < last; last = ktime_get_ns() } }
    probe end { println(calls, " ", tasks[1, 1], " ", tasks[1, 0], " ", tasks[0, 1], " ", disorder < calls / 100) }"""


def seeks(count):
    each = count * (count - 1) // 2
    return [f"{3 * count} {each} {each} {each} 1"]
