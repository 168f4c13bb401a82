"""A source of weights for `Navigator`: the best validated version of a training service."""

import logging
import threading
from collections import deque
from pathlib import Path

from navol.errors import NavolError
from navol.files import replacing, scratch_folder
from navol.policy.checkpoint import Checkpoint
from navol.runtime.remote.connection import Connection
from navol.runtime.remote.credentials import Credentials

_RETRY_SECONDS = 2.0


class Follower:
    """Downloads in the background, so that no step waits. It outlasts a service that is down, and logs why."""

    def __init__(
        self,
        address: str,
        token_file: str | Path | None = None,
        tls_ca: str | Path | None = None,
        model: str | None = None,
    ) -> None:
        """`address` is HOST:PORT of `navol train` or `navol serve`. `model` names a model of your own."""
        credentials = Credentials(*(Path(file).expanduser() if file else None for file in (token_file, tls_ca)))
        self._connection, self._model = Connection(address, credentials), model
        self._arrived: deque[Checkpoint] = deque(maxlen=1)
        self._known_sha256 = ""
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def newer(self) -> Checkpoint | None:
        """The version that has been downloaded since the last call, if there is one."""
        return self._arrived.pop() if self._arrived else None

    def close(self) -> None:
        self._closed.set()
        self._connection.close()
        self._thread.join()

    def __enter__(self) -> "Follower":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _follow(self) -> None:
        complaint = ""
        with scratch_folder() as folder:
            file = folder / "best.safetensors"
            while not self._closed.is_set():
                try:
                    for _ in self._connection.watch(best=True):
                        self._take_best(file)
                        complaint = ""
                except (NavolError, ValueError) as error:  # gRPC raises the second once `close` has been called.
                    if str(error) != complaint and not self._closed.is_set():
                        logging.getLogger("navol").warning("driving on with the weights it has: %s", error)
                    complaint = str(error)
                self._closed.wait(_RETRY_SECONDS)

    def _take_best(self, path: Path) -> None:
        version, chunks = self._connection.request("best", self._known_sha256, timeout=None)
        if chunks is not None:
            with replacing(path) as file:
                self._connection.download(version, chunks, file)
            self._known_sha256 = version.sha256  # Now, so that a file which cannot be loaded is not fetched again.
            self._arrived.append(Checkpoint.load(path, self._model))
