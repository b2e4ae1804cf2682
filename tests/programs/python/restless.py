"""Changes its stack as fast as it can, for the given seconds of CPU time. A function whose name begins with a_ is only
ever called by one that does too, or by main; and so on for the other letters."""
import sys
import time


def a_leaf():
    pass


def a_call():
    a_leaf()


def b_leaf(one=1, two=2, three=3, four=4, five=5):
    return one


def b_middle(one=1, two=2, three=3):
    return b_leaf()


def b_call():
    b_middle()


def c_key(item):
    return item


def c_native():
    return max((1, 2), key=c_key)


def d_generator():
    yield 1
    yield 2


def d_consumer():
    for _ in d_generator():
        pass
    return sum(d_generator())


def e_raiser():
    raise KeyError


def e_catcher():
    try:
        e_raiser()
    except KeyError:
        pass


# The two are alike, so each takes the addresses that the other has freed.
SOURCE = "def {0}_made_{1}():\n for _ in range(1500): pass"


def f_compiler(number):
    names = {}
    exec(compile("\n" * number + SOURCE.format("f", number), f"f_{number}.py", "exec"), names)
    names.pop(f"f_made_{number}")()


def g_compiler(number):
    names = {}
    exec(compile("\n" * number + SOURCE.format("g", number), f"g_{number}.py", "exec"), names)
    names.pop(f"g_made_{number}")()


def main():
    end, number = time.thread_time() + float(sys.argv[1]), 0
    while time.thread_time() < end:
        for _ in range(200):
            a_call()
            b_call()
            c_native()
            d_consumer()
            e_catcher()
        number = (number + 1) % 90
        f_compiler(10 + number)
        g_compiler(10 + number)


main()
