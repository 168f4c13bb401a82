"""A run's metrics, defined once for summary.json, `navol status`, Prometheus, Ray and TensorBoard."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Status = dict[str, Any]
"""A `state`, and each metric by name: a number, None if not yet known, or numbers by their labels joined with `/`."""


class Metric(NamedTuple):
    name: str
    meaning: str
    counter: bool = False
    labels: tuple[str, ...] = ()


METRICS = (
    Metric("seconds", "Training time, without start-up.", counter=True),
    Metric("progress", "Share of the budget that is spent."),
    Metric("labelled_steps", "Labelled steps that reached replay.", counter=True),
    Metric("trajectories", "Finished episodes.", counter=True),
    Metric("trajectories_per_hour", "Finished episodes an hour, over the whole run."),
    Metric("mean_trajectory_steps", "Their mean length in steps."),
    Metric("steps_per_second", "Labelled steps a second, over the whole run."),
    Metric("recent_trajectories_per_hour", "Finished episodes an hour, over the last minute."),
    Metric("recent_trajectory_steps", "Their mean length in steps."),
    Metric("recent_steps_per_second", "Labelled steps a second, over the last minute."),
    Metric("recent_updates_per_second", "Updates a second, over the last minute."),
    Metric("success_rate", "Share of the last 200 episodes driven by the policy that reached the goal."),
    Metric("contact_rate", "Share of those episodes that touched something."),
    Metric("updates", "Gradient updates.", counter=True),
    Metric("samples_per_step", "How often the learner has trained on each labelled step, on average."),
    Metric("loss", "Mean loss between the last two versions.", labels=("term",)),
    Metric("replay_rows", "Rows in the replay buffer."),
    Metric("policy_version", "The newest published version."),
    Metric("policy_lag", "Versions by which the policy that drove the last chunk is behind the newest."),
    Metric("best_version", "The version that has validated best."),
    Metric("validation", "Scores of the last validation.", labels=("score",)),
    Metric("actors", "Rollout actors at work."),
    Metric("restarts", "Processes that had to be replaced.", counter=True, labels=("role",)),
    Metric("actor_seconds", "Where each rollout actor's time went.", counter=True, labels=("actor", "part")),
)


def readings(status: Status) -> Iterator[tuple[Metric, dict[str, str], float]]:
    """Every known value with its labels."""
    for metric in METRICS:
        value = status.get(metric.name)
        if value is not None and metric.labels:
            for key, number in value.items():
                yield metric, dict(zip(metric.labels, key.split("/"), strict=True)), number
        elif value is not None:
            yield metric, {}, value


def describe(status: Status) -> dict[str, str]:
    """The headline figures, in words."""

    def show(name: str, form: str) -> str:
        return "-" if status.get(name) is None else format(status[name], form)

    losses, rate = status.get("loss"), show("recent_trajectories_per_hour", ",.0f")
    return {
        "trajectories/hour": f"{rate} of {show('recent_trajectory_steps', '.0f')} steps",
        "steps/s": show("recent_steps_per_second", ",.0f"),
        "loss": f"{sum(losses.values()):.3f}" if losses else "-",
        "success": show("success_rate", ".0%"),
        "policy": f"v{show('policy_version', '.0f')}",
    }
