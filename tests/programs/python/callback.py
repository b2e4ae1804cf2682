"""Python calls the C library's qsort, which calls Python."""
import ctypes
import time


def compare(left, right):
    end = time.thread_time() + 0.05
    while time.thread_time() < end:
        pass
    return 0


def order():
    comparison = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), comparison)


order()
