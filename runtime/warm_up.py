"""Runs every compiled kernel once. Loading one takes tens of milliseconds, which a robot under way does not have."""

from dataclasses import replace

import numpy as np

from navol.frames import relative_poses
from navol.mapping.cells import FELT
from navol.mapping.ground_view import FRAME_SIZE, ground_view
from navol.policy.engine import Engine
from navol.runtime.avoidance import Avoidance
from navol.runtime.dead_reckoning import DeadReckoning
from navol.runtime.diagnosis import DepthCheck
from navol.runtime.driver import PolicyDriver
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import example_readings
from navol.types import FORECAST_FIELDS


def warm_up(engine: Engine) -> None:
    model, robot = engine.model, engine.model.robot
    pipeline, driver = Pipeline.for_model(model, 1), PolicyDriver(engine, 1, 0, always_plan=True)
    readings = replace(example_readings(robot, model.sensors, 1), goal=np.array([[0.1, 0.0]]), goal_yaw=np.ones(1))
    plan = driver.plan(observation := pipeline.observe(readings))
    someone = replace(plan, people=np.ones((1, 1, FORECAST_FIELDS)))
    Avoidance(robot, model.horizon, 1).check(observation, driver.map, someone, [])
    pipeline.control(replace(plan, commands=None))
    DeadReckoning(robot, 1, 1).complete(pipeline.observe(replace(readings, pose=None)), np.ones((1, 1)))
    driver.remaining(0, readings.goal[0])
    relative_poses(np.zeros((1, 3)), np.zeros((1, 3)))
    if robot.camera:
        floor = np.tile(1 / np.linspace(0.01, 1, 48)[:, None], (1, 1, 64))
        DepthCheck(robot.camera).examine(floor, 1.0, None)
    if model.perceives:
        large = np.zeros((1, 2 * FRAME_SIZE[1], 2 * FRAME_SIZE[0], 3), np.uint8)
        ground_view(large, None, np.full((1, 4), 0.5), robot.cameras[0].eyes(np.zeros((1, 3))), np.arange(1))
    occupancy, route = driver.map.occupancy, driver.map.route
    here = occupancy.to_grid(0, 0.0, 0.0)
    occupancy.mark(0, here, here, FELT)
    occupancy.forget(0, (FELT,), 0.0)
    occupancy.is_free(0, 0.0, 0.0)
    occupancy.clearance(0, here)
    occupancy.gaps(0, 1.0)
    if route:
        far_goal = np.array([[30.0, 0.0]])  # It needs a search of the whole map.
        route.update(occupancy, far_goal, np.ones(1, bool), np.zeros(1, bool), 0.2, 0.5)
        route.manoeuvre(0, occupancy, np.zeros(2))
