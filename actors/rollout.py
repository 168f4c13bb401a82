"""The one loop: observe, let a driver plan, track the plan, and score the episodes that end."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from navol.actors.backend import Backend
from navol.arrays import Floats
from navol.frames import relative_poses, to_robot
from navol.planner.episodes import Episode
from navol.robot.settings import Robot
from navol.robot.tracker import Tracker
from navol.types import ARRIVAL_RADIUS, Horizon, Observation, Sensors

TIME_LIMIT = 120.0
"""Seconds in an episode."""
_LOOK_AHEAD = 64
"""Episodes whose floors the simulator is told of in advance."""


@dataclass(frozen=True)
class Outcome:
    """How an episode ended."""

    number: int
    """Its place among the episodes that the rollout was given."""
    scene: str
    success: bool
    contacts: int
    """How many times the robot ran into something."""
    steps: int
    seconds: float
    travelled: float
    """Metres."""
    geodesic: float


class Rollout:
    """Runs `count` episodes at a time, beginning the next as each ends, until there are no more.

    With a `patience`, an episode also ends once the robot has stayed within half a metre for that many seconds.
    """

    def __init__(
        self,
        episodes: Iterator[Episode],
        robot: Robot,
        sensors: Sensors,
        horizon: Horizon,
        count: int,
        backend: Backend = Backend(),
        patience: float = np.inf,
    ) -> None:
        self.robot, self.horizon, self.count, self.backend = robot, horizon, count, backend
        self.simulator = backend.new_simulator(robot, sensors, count)
        self.episodes: dict[int, Episode] = {}
        """By slot, the episode that runs or ran last."""
        self.numbers = np.zeros(count, np.int64)
        self.active = np.zeros(count, bool)
        self._pending, self._patience = enumerate(episodes), patience
        self._upcoming: deque[tuple[int, Episode]] = deque()
        self._tracker = Tracker(robot, horizon, count)
        self._intrinsics = np.tile(robot.camera.intrinsics(sensors.width, sensors.height), (count, 1))
        self._starts, self._goals, self._mounts = np.zeros((count, 3)), np.zeros((count, 2)), np.zeros((count, 2))
        self._commands, self._touching = np.zeros((count, 2)), np.zeros(count, bool)
        self._steps, self._contacts, self._travelled = np.zeros(count, int), np.zeros(count, int), np.zeros(count)
        self._resting_at, self._resting_since = np.zeros((count, 2)), np.zeros(count, int)
        for slot in range(count):
            self._begin(slot)

    @property
    def upcoming(self) -> list[Episode]:
        """The next few episodes that will begin."""
        return [episode for _, episode in self._upcoming]

    def observe(self) -> Observation:
        poses = self.simulator.poses
        depth, rgb = self.simulator.observe(self.active)
        return Observation(
            depth=depth,
            rgb=rgb,
            intrinsics=self._intrinsics,
            mount=self._mounts.copy(),
            goal=to_robot(poses, self._goals) * self.active[:, None],
            pose=relative_poses(self._starts, poses),
            velocity=self.simulator.velocities.copy(),
            command=self._commands.copy(),
            first=self.active & (self._steps == 0),
        )

    def advance(self, waypoints: Floats) -> list[Outcome]:
        """Follow waypoints (N, H, 2) for one period. Returns the episodes that this ended."""
        before = self.simulator.poses[:, :2].copy()
        self._commands[:] = self._tracker.track(waypoints, self.simulator.velocities, self._steps == 0)
        self._commands[~self.active] = 0.0
        touching = self.simulator.step(self._commands)
        positions = self.simulator.poses[:, :2]
        self._contacts += touching & ~self._touching
        self._touching = touching
        self._steps += 1
        self._travelled += np.linalg.norm(positions - before, axis=1)
        moved = np.linalg.norm(positions - self._resting_at, axis=1) > 0.5
        self._resting_at[moved], self._resting_since[moved] = positions[moved], self._steps[moved]

        period = self.robot.period
        arrived = np.linalg.norm(positions - self._goals, axis=1) <= ARRIVAL_RADIUS
        expired = (self._steps * period > TIME_LIMIT - 1e-6) | (
            (self._steps - self._resting_since) * period > self._patience
        )
        outcomes = []
        for slot in np.flatnonzero(self.active & (arrived | expired)).tolist():
            episode, steps = self.episodes[slot], int(self._steps[slot])
            outcomes.append(
                Outcome(
                    number=int(self.numbers[slot]),
                    scene=episode.floor.scene.name,
                    success=bool(arrived[slot]),
                    contacts=int(self._contacts[slot]),
                    steps=steps,
                    seconds=steps * period,
                    travelled=float(self._travelled[slot]),
                    geodesic=episode.geodesic,
                )
            )
            self._begin(slot)
        return outcomes

    def _begin(self, slot: int) -> None:
        self._upcoming.extend(islice(self._pending, _LOOK_AHEAD - len(self._upcoming)))
        self.active[slot] = bool(self._upcoming)
        if not self._upcoming:
            return
        self.numbers[slot], episode = self._upcoming.popleft()
        self.simulator.expect([later.floor for later in self.upcoming])
        mount = episode.mount or self.robot.camera.mount
        self.simulator.reset(slot, episode.floor, episode.start, mount)
        self.episodes[slot] = episode
        self._starts[slot], self._goals[slot], self._mounts[slot] = episode.start, episode.goal, mount
        self._resting_at[slot] = episode.start[:2]
        for tally in (
            self._steps,
            self._contacts,
            self._travelled,
            self._resting_since,
            self._commands,
            self._touching,
        ):
            tally[slot] = 0
