import subprocess
import sys

import pytest

BUSY_AT_EXIT = """
import sys, threading
import cv2, numpy
from plumewatch.cli import app

def blur():
    while True:
        cv2.blur(numpy.zeros((200, 200)), (3, 3))

def command():
    threading.Thread(target=blur, daemon=True).start()
    print("said")
    {ending}

app.app = command
app.main()
"""


@pytest.mark.parametrize(
    ("ending", "status", "complaint"),
    [
        ("sys.exit()", 0, ""),
        ("sys.exit(2)", 2, ""),
        ("sys.exit('why')", 1, "why"),
        ("1 / 0", 1, "division by zero"),
        ("raise OSError(28, '')", 1, "plumewatch: the disk is full"),
    ],
)
def test_a_thread_inside_a_library_changes_neither_the_exit_status_nor_the_output(ending, status, complaint):
    ended = subprocess.run([sys.executable, "-c", BUSY_AT_EXIT.format(ending=ending)], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (status, "said\n")
    assert complaint in ended.stderr
