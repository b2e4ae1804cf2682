"""Works until its input ends, while the pages of a function's name and of its caller's code are not mapped.

The objects are moved to shared memory, which keeps its contents when its pages are dropped.
"""
import ctypes
import mmap
import select

libc = ctypes.CDLL(None)
libc.mmap.restype = ctypes.c_void_p
MAP_FIXED, PAGE = 16, mmap.PAGESIZE


def unmap_page_at(address):
    start, size = ctypes.c_void_p(address // PAGE * PAGE), ctypes.c_size_t(PAGE)
    fd = libc.memfd_create(b"cold", 0)
    assert libc.write(fd, start, size) == PAGE
    assert libc.mmap(start, size, mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED | MAP_FIXED, fd,
                     ctypes.c_long(0)) == start.value
    return lambda: libc.madvise(start, size, mmap.MADV_DONTNEED)


def work():
    drops = [unmap_page_at(id(work.__code__.co_qualname)), unmap_page_at(id(caller.__code__))]
    print("ready", flush=True)
    while not select.select([0], [], [], 0)[0]:
        for drop in drops:
            drop()
        sum(range(10000))


def caller():
    work()


def apart(make):
    """One of many like objects, so that nothing busy shares its page."""
    kept.extend(make() for _ in range(200))
    return kept[-100]


kept = []
work.__code__ = work.__code__.replace(co_qualname=apart(lambda: "".join(["cold_", "name" * 100])))
caller.__code__ = apart(lambda: caller.__code__.replace(co_qualname="cold_code"))
caller()
