"""Shows a run's status in Ray's dashboard, and publishes it as Ray metrics."""

import time
from typing import Any

import ray
from ray.util import metrics

from navol.services.metrics import METRICS, Status, readings

_TITLE_SECONDS = 5.0


class StatusActor:
    """Shows the status as its process title: the only live text in Ray's dashboard (Cluster tab) without add-ons."""

    def show(self, title: str) -> None:
        ray._raylet.setproctitle(title)
        time.sleep(_TITLE_SECONDS)  # Ray resets the title when the call ends.


class Dashboard:
    def __init__(self, placement: Any) -> None:
        # The call that sets a title is private to Ray. Without it the run goes on, and only the title is missing.
        titled = hasattr(ray._raylet, "setproctitle")
        options = {"num_cpus": 0, "max_restarts": -1, "scheduling_strategy": placement}
        self._actor = ray.remote(StatusActor).options(**options).remote() if titled else None
        self._showing: list[ray.ObjectRef] = []
        self._counted: dict[tuple[str, ...], float] = {}
        self._series = {
            metric: (metrics.Counter if metric.counter else metrics.Gauge)(
                f"navol_{metric.name}", metric.meaning, metric.labels
            )
            for metric in METRICS
        }

    def show(self, status: Status) -> None:
        for metric, labels, value in readings(status):
            key = (metric.name, *labels.values())
            if not metric.counter:
                self._series[metric].set(value, labels)
            elif value > self._counted.get(key, 0):
                self._series[metric].inc(value - self._counted.get(key, 0), labels)
                self._counted[key] = value
        if self._showing:
            self._showing = ray.wait(self._showing, num_returns=len(self._showing), timeout=0)[1]
        if self._actor and len(self._showing) < 2:
            # Rounded, because every new title is a new label on some of Ray's own series.
            rate = float(f"{status['recent_trajectories_per_hour'] or 0:.2g}")
            steps = round(status["recent_trajectory_steps"] or 0, -1)
            self._showing.append(self._actor.show.remote(f"navol {rate:,.0f} trajectories/hour of {steps:.0f} steps"))
