"""Progress on a terminal and elsewhere."""

import os
import pty
import subprocess
import sys
import termios

from nextturn_assets_tests.support import run

COUNTING = """
import time
from nextturn_assets.engine import progress
progress.LINE_SECONDS = 0.2
with progress.Progress().counting("Reading", "shards", 4) as reach:
    for done in range(1, 5):
        time.sleep(0.25)
        reach(done)
"""


def test_a_terminal_gets_a_bar():
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, "-c", COUNTING], stderr=terminal, check=True)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert "Reading:  75%|" in shown and "\n" not in shown


def test_a_log_gets_plain_lines():
    lines = run(sys.executable, "-c", COUNTING).stderr.splitlines()
    assert lines == [f"Reading: {done} of 4 shards" for done in range(1, 5)]
