"""For each line "functions N", compiles and runs N functions that it has never had, forks, and answers."""
import os
import sys

serial = 0
for line in sys.stdin:
    for _ in range(int(line.split()[1])):
        serial += 1
        name, scope = f"function_{serial}", {}
        source = f"def {name}():\n    for i in range(40000):\n        i * i\n"
        exec(compile(source, f"module_{serial}.py", "exec"), scope)
        scope[name]()
    for _ in range(5):
        if not os.fork():
            scope[name]()
            os._exit(0)
        os.wait()
    print(serial, flush=True)
