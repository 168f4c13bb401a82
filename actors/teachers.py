"""Who labels the states, and who drives the episodes that the policy does not."""

from dataclasses import dataclass

import numpy as np

from navol.actors.drivers import DRIVERS, ExpertDriver, driver_class
from navol.actors.rollout import Rollout
from navol.arrays import Floats, Rows
from navol.plugins import check_name
from navol.types import Observation, Plan, Sensors

_FURTHEST = 100.0
"""Metres at which the label of the distance left is capped."""


@dataclass(frozen=True)
class Teaching:
    labeller: str = "expert"
    """Whose waypoints the policy imitates: `expert`, `mapper`, `straight`, or package.module:Class."""
    driver: str | None = None
    """Who drives the episodes that the policy does not. By default the labeller."""

    def __post_init__(self) -> None:
        check_name(self.labeller, "labeller", DRIVERS)
        check_name(self.at_the_wheel, "driver", DRIVERS)

    @property
    def at_the_wheel(self) -> str:
        return self.driver or self.labeller

    @property
    def sensors(self) -> Sensors:
        return driver_class(self.labeller).sensors | driver_class(self.at_the_wheel).sensors


class Teachers:
    """The planner is always among them, since it alone can score a path."""

    def __init__(self, teaching: Teaching, rollout: Rollout, rng: np.random.Generator) -> None:
        self._labeller, self._driver = teaching.labeller, teaching.at_the_wheel
        self._rollout, self._rng, self._expert = rollout, rng, ExpertDriver(rollout)
        names = dict.fromkeys([self._labeller, self._driver])
        self._all = {"expert": self._expert} | {name: driver_class(name)(rollout) for name in names if name != "expert"}

    def teach(self, observation: Observation, pupil: Plan, wanted: tuple[str, ...]) -> tuple[Rows, Plan]:
        """The `wanted` labels of this step, and the driver's plan."""
        plans = {name: teacher.plan(observation.of(teacher.sensors)) for name, teacher in self._all.items()}
        for name, plan in plans.items():
            self._rollout.check(plan, name)
        return self._label(plans[self._labeller].waypoints, pupil, wanted), plans[self._driver]

    def _label(self, expert: Floats, plan: Plan, wanted: tuple[str, ...]) -> Rows:
        """The critic must know bad paths too: it gets the chosen one, another candidate and a good one bent."""
        count, length, _ = expert.shape
        good = np.where(self._rng.random((count, 1, 1)) < 0.5, expert, plan.waypoints)
        steps = np.diff(good @ [1, 1j], prepend=0)
        turns = self._rng.normal(size=(count, 1)) + 0.4 * self._rng.normal(size=(count, length)).cumsum(1)
        bent = (steps * np.exp(1j * turns * self._rng.uniform(0, 0.6, (count, 1)))).cumsum(1)
        paths = np.stack([expert, plan.waypoints, plan.candidates[:, -1], np.stack([bent.real, bent.imag], 2)], axis=1)
        planner, poses = self._expert.planner, self._rollout.simulator.poses
        labels = {"expert": expert, "paths": paths[:, 1:], "remaining": planner.remaining.clip(max=_FURTHEST)}
        if {"safety", "regret", "gaps"} & set(wanted):
            safety, progress, gaps = planner.judge(poses, paths)
            regret = (progress[:, :1] - progress[:, 1:]).clip(-0.5, 2)
            labels |= {"safety": safety[:, 1:], "regret": regret, "gaps": gaps}
        return {name: labels[name].astype(np.float16) for name in wanted}
