"""A driver that asks a server, so that any policy that speaks the protocol can be scored."""

import json
from functools import partial
from typing import Any

import numpy as np
import requests

from navol.actors.agents import Agent
from navol.actors.drivers import Driver
from navol.actors.rollout import Rollout
from navol.errors import NavolError, require
from navol.robot.settings import Robot
from navol.services.http import wire
from navol.types import Horizon, Observation, Plan, Sensors

_FRAME_WIDTH = 320
"""Enough for networks that shrink frames to 224 pixels."""
_STOP_THRESHOLD = -3.0
"""The value that NavDP's evaluation scripts send."""
_TIMEOUTS = (10, 600)
"""Seconds to connect, and to wait for an answer."""


def remote_agent(url: str, robot: Robot) -> Agent:
    """One robot drives at a time, since NavDP's own server stops all of a batch together."""
    camera = wire.camera_of(robot)
    sensors = Sensors(_FRAME_WIDTH, camera.height_for(_FRAME_WIDTH), depth=camera.depth, colour=True)
    return Agent(sensors, Horizon(wire.WAYPOINTS, paced=False), partial(HttpDriver, url), batch=1)


class HttpDriver(Driver):
    def __init__(self, url: str, rollout: Rollout) -> None:
        super().__init__(rollout)
        self._url, self._period, self._steps = url.rstrip("/"), rollout.robot.period, 0
        self._session = requests.Session()
        self._session.trust_env = False  # A proxy would be sent every frame, and could not reach a robot's server.

    def plan(self, observation: Observation) -> Plan:
        assert observation.rgb is not None
        count = len(observation.first)
        if not self._steps:
            fx, fy, cx, cy = observation.intrinsics[0].tolist()
            intrinsic = [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
            self._post(
                "navigator_reset", json={"intrinsic": intrinsic, "stop_threshold": _STOP_THRESHOLD, "batch_size": count}
            )
        for slot in np.flatnonzero(observation.first).tolist():
            self._post("navigator_reset_env", json={"env_id": slot})
        self._steps += 1
        time, (goal_x, goal_y), (x, y, yaw) = self._steps * self._period, observation.goal.T, observation.pose.T
        form = {"goal_data": _json(goal_x=goal_x, goal_y=goal_y), "rgb_time": time, "depth_time": time}
        if observation.odometry.all():
            form["pose_data"] = _json(x=x, y=y, yaw=yaw, time=np.array(time))
        files = {"image": ("image.jpg", wire.encode_colour(observation.rgb), "image/jpeg")}
        if observation.depth is not None:
            files["depth"] = "depth.png", wire.encode_depth(observation.depth), "image/png"
        reply = self._post("pointgoal_step", data=form, files=files)
        try:
            paths = np.array(reply.json()["trajectory"], np.float64)
        except (ValueError, KeyError, TypeError) as error:
            raise NavolError(f"{self._url} answers with no `trajectory`: {reply.text[:200]!r}") from error
        require(
            paths.ndim == 3 and len(paths) == count and paths.size and paths.shape[2] >= 2 and np.isfinite(paths).all(),
            f"{self._url} must answer with a `trajectory` of finite numbers of the shape ({count}, H, 3)",
        )
        return Plan.of(wire.to_waypoints(paths[..., :2]))

    def _post(self, route: str, **content: Any) -> requests.Response:
        try:
            reply = self._session.post(f"{self._url}/{route}", timeout=_TIMEOUTS, allow_redirects=False, **content)
        except requests.RequestException as error:
            raise NavolError(f"no answer from {self._url} ({type(error).__name__}): is its server running?") from error
        require(reply.status_code == 200, f"{self._url}/{route} answers {reply.status_code}: {reply.text[:300]!r}")
        return reply


def _json(**arrays: np.ndarray) -> str:
    return json.dumps({name: array.tolist() for name, array in arrays.items()})
