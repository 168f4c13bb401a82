"""What happened at each step of an evaluation, for its report."""

import time
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from navol.actors.drivers import Driver, ExpertDriver
from navol.actors.rollout import Rollout
from navol.arrays import Array, Floats
from navol.frames import to_world
from navol.types import FORECAST_FIELDS, Horizon, Observation, Plan

DEPTH_SHOWN = 6.0
"""Metres that the darkest shade of a kept depth frame stands for."""
_DEPTH_WIDTH = 80
_WHOLE_ROUTE = Horizon(count=300, spacing=0.3)


class Moment(NamedTuple):
    """Paths are in the robot's frame."""

    pose: Floats
    waypoints: Floats
    candidates: Floats
    scores: Floats
    remaining: float
    """Metres along the expert's route from here."""
    estimate: float
    """The policy's own belief of that, or NaN."""
    depth: Array | None
    """A small copy of what the driver saw, in bytes: 0 where unknown, and brighter for nearer."""
    people: Floats
    """(P, 6) in the world frame, as in a `Crowd`."""
    forecasts: Floats
    """The driver's own, as in `Plan.people`."""


class Recorder:
    """It times the driver's decisions and, if `detailed`, keeps each episode's moments and expert route."""

    def __init__(self, detailed: bool) -> None:
        self.seconds, self.decisions = 0.0, 0
        self.moments: dict[int, list[Moment]] = defaultdict(list)
        self.expert_routes: dict[int, Floats] = {}
        self._detailed = detailed
        self._expert: ExpertDriver | None = None

    def plan(self, rollout: Rollout, driver: Driver, observation: Observation) -> Plan:
        began = time.perf_counter()
        plan = driver.plan(observation)
        # Idle robots are cheap, and the first step loads code.
        if rollout.active.all() and not observation.first.all():
            self.seconds, self.decisions = self.seconds + time.perf_counter() - began, self.decisions + rollout.count
        if self._detailed:
            self._keep(rollout, driver, observation, plan)
        return plan

    def _keep(self, rollout: Rollout, driver: Driver, observation: Observation, plan: Plan) -> None:
        self._expert = self._expert or (driver if isinstance(driver, ExpertDriver) else ExpertDriver(rollout))
        if self._expert is not driver:
            self._expert.plan(observation)
        planner, poses = self._expert.planner, rollout.simulator.poses.copy()
        if observation.first.any():
            routes = to_world(poses, planner.paths(poses, _WHOLE_ROUTE))[observation.first]
            self.expert_routes |= zip(rollout.numbers[observation.first].tolist(), routes, strict=True)
        estimates = driver.estimate_remaining() if hasattr(driver, "estimate_remaining") else None
        shades = None
        if observation.depth is not None:
            stride = max(observation.depth.shape[2] // _DEPTH_WIDTH, 1)
            depth = observation.depth[:, ::stride, ::stride]
            shades = ((255 - 215 * (depth / DEPTH_SHOWN).clip(0, 1)) * (depth > 0)).astype(np.uint8)
        for slot in np.flatnonzero(rollout.active).tolist():
            moment = Moment(
                poses[slot],
                plan.waypoints[slot],
                plan.candidates[slot],
                plan.scores[slot],
                planner.remaining[slot],
                np.nan if estimates is None else estimates[slot],
                None if shades is None else shades[slot],
                rollout.crowd.people[slot, : rollout.crowd.counts[slot]].copy(),
                np.zeros((0, FORECAST_FIELDS)) if plan.people is None else plan.people[slot],
            )
            self.moments[int(rollout.numbers[slot])].append(moment)
