"""A group of Ray actors that are started and replaced together, and their pending calls."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import ray

from navol.errors import NavolError
from navol.services.training.run import Run
from navol.text import say

_START_SECONDS = 600.0
"""The timeout for start-up, which includes imports, compilation and loading scenes, and for the first call after it."""
_HEALTHY_SECONDS = 30.0
"""A group that has worked for this long starts a new count of failures in a row."""
_FAILURES_IN_A_ROW = 4


class ActorGroup(ABC):
    """The processes of one role. If any of them dies, raises an error or stops answering, all are replaced.

    Subclasses implement `launch` to start them and `work` to give them calls. A failed call is never retried
    automatically.
    """

    role: str
    patience = 1.0
    """A factor on the time for which the actors may give no answer (--stall-seconds)."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.actors: list[Any] = []
        self.calls: dict[ray.ObjectRef, Callable[[Any], object]] = {}
        self.ready = False
        self.failures = 0
        self._silent_since = self._answered_at = self._ready_at = self._launched_at = 0.0
        self._usual_wait: float | None = None

    @abstractmethod
    def launch(self) -> list[ray.ObjectRef]:
        """Fill `actors`. The group is ready when the calls that are returned have been answered."""

    @abstractmethod
    def work(self) -> None:
        """Make whatever calls are due. It is called often, and only while the group is ready."""

    def call(self, reference: ray.ObjectRef, then: Callable[[Any], object]) -> None:
        if not self.calls:
            self._silent_since = time.monotonic()
        self.calls[reference] = then

    def poll(self) -> None:
        """Launch the actors if there are none, replace them if they have stalled, and else let them `work`."""
        if not self.actors:
            self._launched_at = time.monotonic()
            for reference in self.launch():
                self.call(reference, self._started)
        silence = time.monotonic() - self._silent_since
        if self.calls and silence > self.allowed_silence() and not ray.wait(list(self.calls), timeout=0)[0]:
            self._fail(f"no answer for {silence:.0f} s (--stall-seconds)")
        elif self.ready:
            self.work()

    def receive(self, reference: ray.ObjectRef) -> None:
        """Pass the result of a finished call to its callback. If the call failed, the actors are replaced."""
        then = self.calls.pop(reference)
        try:
            answer = ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, NavolError):  # For example a full disk, which a restart would not fix.
                raise NavolError(str(error.cause)) from error
            self._fail(f"{type(error.cause).__name__}: {error.cause}", str(error))
        except ray.exceptions.RayError as error:
            self._fail("its process or its node is gone", str(error))
        else:
            now = time.monotonic()
            if self.ready:
                self._usual_wait = max(now - self._silent_since, 0.7 * (self._usual_wait or 0))
            self._silent_since = self._answered_at = now
            then(answer)

    def stop(self) -> None:
        """Kill the actors, and forget their pending calls."""
        for actor in self.actors:
            ray.kill(actor)
        self.actors = []
        self.calls = {}
        self.ready = False
        self._usual_wait = None

    def allowed_silence(self) -> float:
        """Return how many seconds may pass without an answer before the actors count as stalled."""
        stall = self.run.settings.stall_seconds * self.patience
        return max(stall, 5 * self._usual_wait if self.ready and self._usual_wait else _START_SECONDS)

    def _started(self, _: object) -> None:
        self.ready, self._ready_at = not self.calls, time.monotonic()
        self.run.slowest_start = max(self.run.slowest_start, self._ready_at - self._launched_at)

    def _fail(self, cause: str, detail: str = "") -> None:
        healthy = self.ready and self._answered_at - self._ready_at > _HEALTHY_SECONDS
        self.failures = 1 if healthy else self.failures + 1
        self.stop()
        if self.run.stop_signal is not None:
            return
        if self.failures >= _FAILURES_IN_A_ROW:
            say(detail)
            raise NavolError(f"the {self.role} actor failed {self.failures} times in a row, last with {cause}")
        say(f"Replacing the {self.role} actor: {cause}")
        self.run.record_restart(self.role)
