"""Work on pictures is many short library calls. Threads that do it at once pass the interpreter to and fro at each."""

import os
import threading

WORKBENCH = threading.Semaphore(1 + (os.cpu_count() or 1) // 4)
