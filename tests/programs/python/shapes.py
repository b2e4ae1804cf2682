"""Spends the given seconds of CPU time in each shape of stack, and prints those stacks as the interpreter has them.

It needs only built-in modules, so it runs in a guest.
"""
import _thread
import gc
import posix
import sys
import time


def qualified(code):
    if hasattr(code, "co_qualname"):
        return code.co_qualname
    users = [each for each in gc.get_referrers(code) if hasattr(each, "__qualname__")]
    return users[0].__qualname__ if users else code.co_name


def spin():
    frame, callers = sys._getframe(1), []
    while frame:
        callers.append((frame.f_code, frame.f_lineno))
        frame = frame.f_back
    names = {code: qualified(code) for code in {code for code, _ in callers}}
    posix.write(1, b"%a\n" % [(names[code], code.co_filename, line) for code, line in reversed(callers)])
    end = time.thread_time() + float(sys.argv[1])
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def decorated(function):
    return function


class Outer:
    text = """
def method(self):
    """

    class Größe:
        def __init__(self, spins):
            if spins:
                spin()

        @decorated
        def method(self, default=(
                1, 2)):
            def 内側():
                return (lambda: spin())()
            return 内側()


def made():
    for count in range(200):
        Outer.Größe(count == 199)


def sorting():
    sorted([1], key=lambda _: spin())


def inner_generator():
    try:
        yield
        spin()
        yield
    except KeyError:
        spin()
        yield


def outer_generator():
    yield from inner_generator()


def generators():
    generator = outer_generator()
    next(generator)
    next(generator)
    generator.throw(KeyError())


class Pause:
    def __await__(self):
        yield


async def inner_coroutine():
    await Pause()
    spin()
    await Pause()


async def outer_coroutine():
    await inner_coroutine()


def coroutines():
    coroutine = outer_coroutine()
    coroutine.send(None)
    coroutine.send(None)


def in_thread(done):
    spin()
    done.release()


def in_other_thread(done):
    forks()
    done.release()


def threads():
    locks = [_thread.allocate_lock() for _ in range(3)]
    for lock in locks:
        lock.acquire()
    for lock in locks[:2]:
        _thread.start_new_thread(in_thread, (lock,))
    for lock in locks[:2]:
        lock.acquire()
    _thread.start_new_thread(in_other_thread, (locks[2],))
    locks[2].acquire()


def forks():
    if not posix.fork():
        spin()
        posix._exit(0)
    posix.wait()


def deep(levels):
    return deep(levels - 1) if levels else spin()


Outer.Größe(False).method()
made()
sorting()
generators()
coroutines()
forks()
threads()
deep(60)
exec(compile("\n" * 4000 + "len('')\n" * 500 + "spin()", "/made/up \U0001f40d.py", "exec"))
