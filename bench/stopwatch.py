"""Runs a shell command and prints what it used. The command's output goes to standard error.

This is a program of its own because Linux starts a child's peak RSS at that of its parent.
"""

import os
import sys
import time


def main(command: str) -> int:
    """Prints wall seconds, CPU seconds, the first process's own CPU seconds and peak KiB."""
    start = time.perf_counter()
    pid = os.posix_spawnp(
        "sh", ["sh", "-c", command], os.environ, file_actions=[(os.POSIX_SPAWN_DUP2, 2, 1)]
    )
    # Until the process is reaped, /proc still tells its own time from its children's.
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    wall = time.perf_counter() - start
    with open(f"/proc/{pid}/stat", "rb") as stat:
        user, system = stat.read().rpartition(b")")[2].split()[11:13]
    _, status, usage = os.wait4(pid, 0)
    own = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    print(wall, usage.ru_utime + usage.ru_stime, own, usage.ru_maxrss)
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
