"""Stops one thread until its process ends. No signal can do that."""

import ctypes
import os
import sys

SEIZE, INTERRUPT, ALL_CHILDREN = 0x4206, 0x4207, 0x40000000
thread = int(sys.argv[1])
for request in SEIZE, INTERRUPT:
    if ctypes.CDLL(None).ptrace(request, thread, None, None) != 0:
        sys.exit("ptrace failed")
while os.WIFSTOPPED(os.waitpid(thread, ALL_CHILDREN)[1]):
    pass
