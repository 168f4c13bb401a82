"""A `navol train` in the background, to be watched and hurt."""

import os
import re
import signal
import subprocess
from contextlib import suppress

import psutil
from support import NAVOL, eventually, free_port

from navol.errors import NavolError
from navol.services.rpc.client import PolicyClient


class LiveRun:
    def __init__(self, out, *arguments):
        self.out, self.log, port = out, out.with_suffix(".log"), free_port()
        self.address, self.metrics_port = f"127.0.0.1:{port}", free_port()
        options = ["--out", out, "--port", port, "--metrics-port", self.metrics_port, *arguments]
        self.command = [*NAVOL, "train", *map(str, options)]
        self._orphans = []
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, start_new_session=True)

    def printed(self, pattern):
        return re.findall(pattern, self.log.read_text())[-1]

    def status(self):
        """The run's status, or nothing while it is starting."""
        assert self.process.poll() is None, self.log.read_text()
        client = PolicyClient(self.address)
        try:
            return client.status()
        except NavolError:
            return {}
        finally:
            client.close()

    def until(self, condition, seconds=240):
        try:
            return eventually(lambda: (s := self.status()).get("state") == "training" and condition(s) and s, seconds)
        except AssertionError as error:
            error.add_note(self.log.read_text()[-6000:])
            raise

    def processes(self, title=""):
        """The run's own processes whose title begins so."""
        found = []
        for process in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [process] * " ".join(process.cmdline()).startswith(title)
        return found

    def make_way(self):
        """Let the busy actors yield to whichever starts next, so that it is up sooner."""
        for process in self.processes("ray::RolloutActor") + self.processes("ray::LearnerActor"):
            with suppress(psutil.NoSuchProcess):
                process.nice(max(process.nice(), 5))

    def kill(self):
        """kill -9, after which two of Ray's agents linger for a minute unless `close` ends them."""
        self._orphans += self.processes()
        self.process.kill()
        self.process.wait()

    def interrupt(self):
        """Ctrl-C, as a terminal sends it: to the whole group."""
        os.killpg(self.process.pid, signal.SIGINT)

    def close(self):
        if self.process.poll() is None:
            self.kill()
        for process in self._orphans:
            with suppress(psutil.Error):
                process.kill()
