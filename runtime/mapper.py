"""The baseline `mapper`: the pipeline of `compact` with the network left out."""

import numpy as np

from navol.arrays import Bools, Floats, Rows
from navol.mapping.obstacle_memory import ObstacleMemory
from navol.mapping.views import thinned
from navol.policy.engine import EngineState
from navol.policy.preprocessing import NoSettings, Preprocessing
from navol.robot.settings import Robot
from navol.types import ALL_DEPTH, Horizon


class Mapper(Preprocessing):
    """It is its own `Engine`, and its one candidate is the memory's route."""

    sensors = ALL_DEPTH

    def __init__(self, robot: Robot, horizon: Horizon) -> None:
        super().__init__(NoSettings(), robot)
        self.horizon = horizon

    @property
    def model(self) -> Preprocessing:
        return self

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        return thinned(width, height, self.sensors)

    def new_memory(self, count: int) -> ObstacleMemory:
        return ObstacleMemory(self.robot, self.horizon, count, route=True)

    def new_state(self, count: int, seed: int) -> EngineState:
        return EngineState()

    def propose(self, inputs: Rows, state: EngineState, wanted: Bools) -> tuple[Floats, Floats]:
        return inputs["route"][:, None, : self.horizon.count].astype(np.float32), np.zeros((len(wanted), 1))

    def perceive(self, inputs: Rows) -> Rows:
        raise NotImplementedError("the baseline has no perception network")

    def estimate_remaining(self, state: EngineState) -> None:
        return None
