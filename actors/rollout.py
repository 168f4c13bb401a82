"""The one loop: observe, let a driver plan, track the plan, and score the episodes that end."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice

import numpy as np

from navol.actors.backend import Backend
from navol.actors.conditions import EXACT, Conditions
from navol.actors.rules import Outcome, Rules
from navol.actors.sensor_model import SensorModel
from navol.arrays import Bools, Floats, Rows, kernel
from navol.body import Body, body_gap
from navol.errors import require
from navol.frames import to_world
from navol.grid import Grid, empty_grids, put
from navol.mapping.ground_view import DISTANCES
from navol.planner.episodes import Episode
from navol.planner.sightlines import free_distances
from navol.robot.camera import YAW
from navol.robot.settings import Robot
from navol.runtime.pipeline import Pipeline
from navol.sim.crowd import Crowd
from navol.sim.figures import draw_people
from navol.sim.rig import Rig
from navol.sim.simulator import Randomization
from navol.types import Horizon, Observation, Plan, Sensors

_LOOK_AHEAD = 64
"""Episodes that the simulator and the planner are told of in advance."""


class Rollout:
    """Runs `count` episodes at a time, beginning the next as each ends, until there are no more."""

    def __init__(
        self,
        episodes: Iterator[Episode],
        robot: Robot,
        sensors: Sensors,
        horizon: Horizon,
        count: int,
        backend: Backend = Backend(),
        rules: Rules = Rules(),
        conditions: Conditions = EXACT,
        seed: int = 0,
    ) -> None:
        self.robot, self.horizon, self.count, self.backend, self.seed = robot, horizon, count, backend, seed
        self.simulator = backend.new_simulator(robot, sensors, count)
        self.crowd, self._rig = Crowd(robot, count), Rig(robot, sensors, count)
        self.episodes: dict[int, Episode] = {}
        """By slot, the episode that runs or ran last."""
        self.numbers = np.zeros(count, np.int64)
        self.active = np.zeros(count, bool)
        self._rules, self._conditions, self._rng = rules, conditions, np.random.default_rng(seed)
        self._pending = enumerate(episodes)
        self._upcoming: deque[tuple[int, Episode]] = deque()
        self._pipeline = Pipeline(robot, horizon, count)
        self._sensor_model = SensorModel(robot, sensors, conditions, count, self._rng)
        self._goals, self._mounts = np.zeros((count, 2)), np.zeros((count, 2))
        self._steps, self._contacts = np.zeros(count, int), np.zeros(count, int)
        self._travelled, self._least_gaps = np.zeros(count), np.zeros(count)
        self.touching = np.zeros(count, bool)
        self._distances = empty_grids(count)
        remembered = round(rules.stuck_seconds / robot.period) if rules.stuck_seconds < math.inf else 0
        self._recent = np.zeros((count, remembered, 2))
        for slot in range(count):
            self.begin(slot)

    @property
    def upcoming(self) -> list[Episode]:
        """The next few episodes that will begin."""
        return [episode for _, episode in self._upcoming]

    def observe(self, wanted: Bools | np.bool_ = np.True_) -> Observation:
        """The pipeline's observation of this step. Robots that are not `wanted` may get blank frames."""
        simulator, wanted = self.simulator, self.active & wanted
        goals = np.where(self.active[:, None], self._goals, simulator.poses[:, :2])  # The idle have nothing to search.
        frames = simulator.observe(wanted)
        if (counts := self.crowd.counts * wanted).any():
            draw_people(frames, self._rig, simulator.poses, self.crowd.people, counts)
        truth = frames, self._mounts, simulator.poses, goals, simulator.velocities
        return self._pipeline.observe(self._sensor_model.read(*truth, wanted))

    def perception_labels(self, eyes: Floats, slopes: Floats) -> Rows:
        """`free` (N, S), as in `planner.sightlines`, for cameras believed to be at `eyes` (N, 6) on the robots."""
        poses = self.simulator.poses
        views = np.column_stack([to_world(poses, eyes[:, :2]), poses[:, 2] + eyes[:, YAW]])
        return {"free": free_distances(self._distances, views, slopes, float(DISTANCES[-1])).astype(np.float16)}

    def check(self, plan: Plan, author: str) -> None:
        """Compiled code trusts its arrays, so a driver's must be right before they reach it."""
        wanted, given = (self.count, self.horizon.count, 2), np.shape(plan.waypoints)
        require(given == wanted, f"{author} gives waypoints of the shape {given}, and they must be {wanted}")
        require(np.isfinite(plan.waypoints).all(), f"{author} gives waypoints that are not finite")

    def advance(self, plan: Plan) -> list[Outcome]:
        """Follow a plan for one period. Returns the episodes that this ended, in whose place others have begun."""
        self.check(plan, "the driver")
        ended = self._move(self._pipeline.control(plan))
        for slot in ended:
            self.begin(slot)
        return list(ended.values())

    def step(self, commands: Floats) -> dict[int, Outcome]:
        """Hold velocity commands (N, 2) for one period. Returns, by slot, the episodes that are over."""
        self._pipeline.record(commands * self.active[:, None])
        return self._move(commands)

    def _move(self, commands: Floats) -> dict[int, Outcome]:
        """`step`, for commands that the pipeline has recorded."""
        simulator, rules, before = self.simulator, self._rules, np.array(self.simulator.poses, np.float64)
        commands = commands * self.active[:, None]
        touching = simulator.step(commands)
        poses, positions = simulator.poses, simulator.poses[:, :2]
        self._sensor_model.move(before, poses, commands, touching)
        self.crowd.step(before, np.array(poses, np.float64), self.active)
        self._rig.advance()
        self._contacts += touching & ~self.touching
        self.touching = touching
        self._steps += 1
        self._travelled += np.linalg.norm(positions - before[:, :2], axis=1)
        self._least_gaps = np.minimum(self._least_gaps, _gaps(self._distances, self.robot.footprint.body, poses))

        distances = np.linalg.norm(positions - self._goals, axis=1)
        speeds = np.abs(simulator.velocities[:, 0]) * (np.abs(np.cos(poses[:, 2])) + np.abs(np.sin(poses[:, 2])))
        arrived = (distances <= rules.arrival_radius) & (speeds < rules.arrival_speed)
        ended = arrived | (self._steps * self.robot.period > rules.seconds - 1e-6)
        if remembered := self._recent.shape[1]:
            near = np.linalg.norm(self._recent - positions[:, None], axis=2) < rules.stuck_radius
            ended |= near.all(1) & (self._steps > remembered)
            self._recent[np.arange(self.count), self._steps % remembered] = positions
        over = np.flatnonzero(self.active & ended).tolist()
        return {slot: self._outcome(slot, float(distances[slot])) for slot in over}

    def _outcome(self, slot: int, distance: float) -> Outcome:
        episode, steps = self.episodes[slot], int(self._steps[slot])
        touched, drove_into, least_person_gap, seconds_near = self.crowd.tallies[slot].tolist()
        return Outcome(
            number=int(self.numbers[slot]),
            scene=episode.floor.scene.name,
            success=distance <= self._rules.success_radius,
            contacts=int(self._contacts[slot]),
            steps=steps,
            seconds=steps * self.robot.period,
            travelled=float(self._travelled[slot]),
            geodesic=episode.geodesic,
            straight=math.dist(episode.start[:2], episode.goal),
            final_distance=distance,
            least_gap=0.0 if self._contacts[slot] else max(float(self._least_gaps[slot]), 0.0),
            touched_person=bool(touched),
            drove_into_person=bool(drove_into),
            least_person_gap=least_person_gap,
            seconds_near_person=seconds_near,
        )

    def begin(self, slot: int) -> None:
        """Put a robot at the start of the next episode, if there is one."""
        self._upcoming.extend(islice(self._pending, _LOOK_AHEAD - len(self._upcoming)))
        self.active[slot] = bool(self._upcoming)
        if not self._upcoming:
            return
        self.numbers[slot], episode = self._upcoming.popleft()
        mount, by_chance = episode.mount or self.robot.mount, self._rng.random() < self._conditions.share
        disturbed = by_chance if episode.disturbed is None else episode.disturbed
        randomization = self._conditions.draw_randomization(self.robot, self._rng) if disturbed else Randomization()
        self.simulator.expect([later.floor for later in self.upcoming])
        self.simulator.reset(slot, episode.floor, episode.start, mount, randomization)
        self.crowd.reset(slot, episode.tracks, episode.start_time, episode.floor, episode.start)
        self._rig.reset(slot, mount, randomization)
        self._pipeline.reset(slot)
        self._sensor_model.begin(slot, disturbed, mount, randomization)
        self.episodes[slot] = episode
        put(self._distances, slot, episode.floor.distances)
        self._goals[slot], self._mounts[slot], self._least_gaps[slot] = episode.goal, mount, math.inf
        for tally in (self._steps, self._contacts, self._travelled, self.touching):
            tally[slot] = 0


@kernel
def _gaps(grids: list[Grid], body: Body, poses: Floats) -> Floats:
    return np.array([body_gap(grids[n], body, poses[n, 0], poses[n, 1], poses[n, 2]) for n in range(len(poses))])
