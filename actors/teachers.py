"""Who labels the states, and who drives the episodes that the policy does not."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_

import numpy as np

from navol.actors.agents import Agent, names_a_checkpoint
from navol.actors.drivers import ExpertDriver
from navol.actors.rollout import Rollout
from navol.arrays import Floats, Rows
from navol.errors import require
from navol.plugins import is_plugin
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import stored_model
from navol.policy.versions import policy_path
from navol.robot.settings import Robot
from navol.types import Observation, Plan, Sensors

_FURTHEST = 100.0
"""Metres at which the label of the distance left is capped."""


@dataclass(frozen=True)
class Teaching:
    labeller: str = "expert"
    """Whose paths the policy imitates: `expert`, `mapper`, `straight`, a checkpoint, or package.module:Class."""
    driver: str | None = None
    """Who drives the episodes that the policy does not. By default the labeller."""

    @property
    def names(self) -> tuple[str, str]:
        """The labeller's and the driver's."""
        return self.labeller, self.driver or self.labeller

    def checkpoints(self, robot: Robot, model: str | None = None) -> dict[str, Checkpoint]:
        """By name, the teachers that are checkpoints, for the pupil's robot.

        One that needs a class of the user's own must be of the pupil's `model`, the only class that the user has named.
        """
        loaded = {}
        for name in filter(names_a_checkpoint, dict.fromkeys(self.names)):
            stored = stored_model(policy_path(name))
            require(
                not is_plugin(stored) or stored == model,
                f"the teacher {name} is a policy of the model {stored}, and a file may not choose what is imported: "
                "it can teach only a pupil of the same --model",
            )
            loaded[name] = Checkpoint.load(policy_path(name), stored).adapted(robot)
        return loaded


def teacher_agents(teaching: Teaching, checkpoints: Mapping[str, Checkpoint]) -> dict[str, Agent]:
    """By name, the labeller and the driver."""
    return {name: Agent.of(checkpoints[name]) if name in checkpoints else Agent.named(name) for name in teaching.names}


def sensors_to_render(pupil: Sensors, agents: Mapping[str, Agent], checkpoints: Collection[str]) -> Sensors:
    """All that anyone reads. Frames have the pupil's size, unless one of the `checkpoints` needs larger ones."""
    trained = [pupil, *(agents[name].sensors for name in checkpoints)]
    sized = replace(pupil, width=max(s.width for s in trained), height=max(s.height for s in trained))
    return reduce(or_, (agent.sensors for agent in agents.values()), sized)


class Teachers:
    """The planner is always among them, since it alone can score a path."""

    def __init__(
        self, teaching: Teaching, agents: Mapping[str, Agent], rollout: Rollout, rng: np.random.Generator
    ) -> None:
        self._labeller, self._driver = teaching.names
        self._agents, self._rollout, self._rng = agents, rollout, rng
        self._expert = ExpertDriver(rollout)
        self._others = {name: agent.new_driver(rollout) for name, agent in agents.items() if name != "expert"}

    def teach(self, observation: Observation, pupil: Plan, wanted: tuple[str, ...]) -> tuple[Rows, Plan]:
        """The `wanted` labels of this step, and the driver's plan."""
        plans = {"expert": self._expert.plan(observation)}
        for name, teacher in self._others.items():
            plans[name] = teacher.plan(observation.of(self._agents[name].sensors))
            self._rollout.check(plans[name], name)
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
