"""The Python program of these recordings. Its argument names the function to run."""
import ctypes
import mmap
import os
import sys
import threading
import time


def thirty():
    for _ in range(30):
        os.getppid()


def ten():
    for _ in range(10):
        os.getppid()


def calls():
    thirty()
    ten()


def feed(descriptor):
    time.sleep(1)
    os.write(descriptor, b"x")


def pipe():
    reading, writing = os.pipe()
    threading.Thread(target=feed, args=[writing]).start()
    os.read(reading, 1)


def jit():
    """Three calls of getppid from generated code, and five from other code at the same address."""
    page = mmap.mmap(-1, 4096, flags=mmap.MAP_PRIVATE, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    page.write(bytes.fromhex("b86e000000 0f05 c3"))
    address = ctypes.addressof(ctypes.c_char.from_buffer(page))
    for name, count in ("first", 3), ("second", 5):
        with open(f"/tmp/perf-{os.getpid()}.map", "a") as names:
            print(f"{address:x} 8 {name}", file=names)
        time.sleep(2)
        for _ in range(count):
            ctypes.CFUNCTYPE(ctypes.c_int)(address)()
        time.sleep(2)


globals()[sys.argv[1]]()
