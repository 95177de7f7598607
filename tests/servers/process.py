"""A server's process: its port, its log, the wait until it answers, and its end."""

import signal
import socket
import subprocess
import time
from pathlib import Path

HOST = "127.0.0.1"

_PATIENCE_SECONDS = 240


class ServerMissing(RuntimeError):
    """The server's program is not on this machine. The message says what to install."""


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class ServerProcess:
    """Starts the command, and returns once `probe()` no longer raises `not_ready`. `options` go to Popen."""

    def __init__(self, command, log: Path, probe, not_ready, **options):
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, cwd=log.parent, **options
            )
        self.pid = self._process.pid
        deadline = time.monotonic() + _PATIENCE_SECONDS
        try:
            while self._process.poll() is None and time.monotonic() < deadline:
                try:
                    probe()
                except not_ready:
                    time.sleep(0.1)
                else:
                    return
            raise RuntimeError(f"{command[0]} did not start. Its log ends:\n{log.read_text(errors='replace')[-3000:]}")
        except BaseException:
            self.stop(signal.SIGKILL)
            raise

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        try:
            self._process.wait(_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
