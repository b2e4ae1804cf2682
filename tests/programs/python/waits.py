"""One thread sleeps, one waits for a lock and two fight over the GIL, until the input ends."""
import _thread
import posix
import time


def sleeper():
    time.sleep(1000)


def locked_out(lock):
    lock.acquire()


def fighter():
    while True:
        pass


def main():
    lock = _thread.allocate_lock()
    lock.acquire()
    _thread.start_new_thread(sleeper, ())
    _thread.start_new_thread(locked_out, (lock,))
    _thread.start_new_thread(fighter, ())
    _thread.start_new_thread(fighter, ())
    time.sleep(0.05)
    posix.write(1, b"ready\n")
    posix.read(0, 1)
    posix._exit(0)


main()
