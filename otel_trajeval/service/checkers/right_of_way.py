"""Lets a checker on the main thread step aside while the processor's thread works.

Two busy threads would pass the interpreter back and forth at each read, write and compression. That costs CPU, and
makes each of the processor's steps wait.
"""

import threading

_LONGEST_WAIT = 0.02  # seconds, so that a flood of requests cannot stop the checking


class RightOfWay:
    def __init__(self) -> None:
        self.lock = threading.Lock()  # the processor's thread holds it while it works

    def give(self) -> None:
        if self.lock.locked() and self.lock.acquire(timeout=_LONGEST_WAIT):
            self.lock.release()
