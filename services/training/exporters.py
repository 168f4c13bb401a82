"""Exports a run's metrics to Prometheus and TensorBoard."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import prometheus_client
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector, CollectorRegistry
from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary

from navol.errors import NavolError
from navol.files import make_folder
from navol.services.metrics import METRICS, Status, readings


class _StatusCollector(Collector):
    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status

    def collect(self) -> Iterator[prometheus_client.Metric]:
        families = {
            metric: (CounterMetricFamily if metric.counter else GaugeMetricFamily)(
                f"navol_{metric.name}", metric.meaning, labels=metric.labels
            )
            for metric in METRICS
        }
        for metric, labels, value in readings(self._status()):
            families[metric].add_metric(list(labels.values()), value)
        return iter(families.values())


@contextmanager
def prometheus_server(port: int, status: Callable[[], Status]) -> Iterator[str]:
    """Serve the metrics on loopback. Yields their URL."""
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status))
    try:
        server, _ = prometheus_client.start_http_server(port, "127.0.0.1", registry)
    except OSError as error:
        raise NavolError(
            f"cannot serve metrics on port {port}: {error.strerror}; choose another --metrics-port"
        ) from error
    try:
        yield f"http://127.0.0.1:{server.server_port}/metrics"
    finally:
        server.shutdown()
        server.server_close()


class TensorBoardWriter:
    """Writes TensorBoard scalars, with the number of labelled steps on the x axis.

    It writes synchronously, because a writer with a queue would hang on a full disk.
    """

    def __init__(self, folder: Path) -> None:
        make_folder(folder)
        self._folder = folder
        self._writer: EventsWriter | None = None

    def add(self, status: Status) -> None:
        values = [
            Summary.Value(tag="/".join([metric.name, *labels.values()]), simple_value=value)
            for metric, labels, value in readings(status)
        ]
        try:
            self._writer = self._writer or EventsWriter(str(self._folder / "events"))
            self._writer.write_event(
                Event(wall_time=time.time(), step=status["labelled_steps"], summary=Summary(value=values))
            )
            self._writer.flush()
        except OSError as error:
            raise NavolError(f"cannot write in {self._folder}: {error.strerror}") from error
