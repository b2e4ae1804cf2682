"""Works in `outer` and `inner` for each line of its input. `fresh N` first compiles and runs N chains of calls."""
import sys
import time


def inner():
    until = time.thread_time() + 0.1
    while time.thread_time() < until:
        sum(range(1000))


def outer():
    inner()


def rest():
    time.sleep(0.1)


made = 0
print("ready", flush=True)
for line in sys.stdin:
    for _ in range(int(line.split()[1]) if line.startswith("fresh") else 0):
        names = [f"fresh{made + depth}" for depth in range(50)]
        made += len(names)
        calls = [f"{name}()" for name in names[1:]] + ["sum(range(20000))"]
        exec("".join(f"def {name}(): {call}\n" for name, call in zip(names, calls)) + f"{names[0]}()", {})
    outer()
    rest()
    print("done", flush=True)
