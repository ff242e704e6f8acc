"""Times commands for the harness, a JSON line each way.

A child's peak memory starts from that of its parent, so the parent is this small process and not the harness.
"""

import json
import os
import signal
import sys
import time


def launch(command: list[str], stdout: str, stderr: str, timeout: float) -> tuple[int, float, int]:
    """Gives the exit status, the seconds and the peak bytes."""
    mode = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
    streams = [(0, os.devnull, os.O_RDONLY), (1, stdout, mode), (2, stderr, mode)]
    start = time.perf_counter()
    actions = [(os.POSIX_SPAWN_OPEN, *stream, 0o600) for stream in streams]
    child = os.posix_spawn(command[0], command, os.environ, file_actions=actions)
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, timeout)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    signal.setitimer(signal.ITIMER_REAL, 0)
    return os.waitstatus_to_exitcode(status), seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(launch(*json.loads(line))), flush=True)
