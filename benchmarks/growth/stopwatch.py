"""Runs a command, and writes its CPU seconds and peak megabytes to a file.

It is a process of its own because a child's peak memory starts at that of its parent.
"""

import resource
import subprocess
import sys
from pathlib import Path

if __name__ == "__main__":
    status = subprocess.run(sys.argv[2:], check=False).returncode
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    Path(sys.argv[1]).write_text(f"{used.ru_utime + used.ru_stime} {used.ru_maxrss / 1000}")
    sys.exit(status)
