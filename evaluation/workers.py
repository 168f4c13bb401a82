"""Running the batches of an evaluation on this machine's cores."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from navol.errors import NavolError
from navol.evaluation.evaluation import EpisodeBatch, Evaluation, Result

_evaluation: Evaluation


def run_here(evaluation: Evaluation, pending: Iterable[list[EpisodeBatch]], workers: int) -> Iterator[list[Result]]:
    """The results in order. Workers are forked, so that they start at once with the policy already loaded."""
    global _evaluation
    if workers == 1:
        yield from map(evaluation.run, pending)
        return
    _evaluation = evaluation
    pool, running = (
        ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _follow_parent),
        deque[Future[list[Result]]](),
    )
    try:
        pool.submit(int).result()  # All fork now, before reading scenes has started any thread.
        for batches in pending:
            running.append(pool.submit(_run, batches))
            if len(running) > 2 * workers:  # So that few scenes are in memory at once.
                yield running.popleft().result()
        yield from (future.result() for future in running)
    except BrokenProcessPool as error:
        raise NavolError("a worker died, perhaps for want of memory: lower --workers") from error
    finally:
        # After an error or Ctrl-C they would first finish their batches.
        for process in multiprocessing.active_children():
            process.kill()
        pool.shutdown(cancel_futures=True)


def _run(batches: list[EpisodeBatch]) -> list[Result]:
    return _evaluation.run(batches)


def _follow_parent() -> None:
    """Leave Ctrl-C to it, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_after(parent: Any) -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_after, args=[multiprocessing.parent_process()], daemon=True).start()
