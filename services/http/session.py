"""What the server keeps between a client's calls, and how it turns their fields into observations."""

import logging
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from navol.arrays import Floats
from navol.errors import NavolError, require
from navol.mapping.views import rescaled
from navol.policy.model import Model
from navol.robot.camera import fits
from navol.robot.odometry import velocity_between
from navol.runtime.pipeline import PolicyDriver
from navol.services.http import wire
from navol.types import GoalKind, Observation

MOST_ROBOTS = 256
_Number = Annotated[float, Field(ge=-1e7, le=1e7)]
_Triple = tuple[_Number, _Number, _Number]
Message = TypeVar("Message", bound=BaseModel)


class Reset(BaseModel):
    intrinsic: tuple[_Triple, _Triple, _Triple]
    stop_threshold: float = -0.5
    batch_size: int = Field(1, ge=1, le=MOST_ROBOTS)


class ResetOne(BaseModel):
    env_id: int


class _Goals(BaseModel):
    goal_x: list[_Number]
    goal_y: list[_Number]


class _Poses(BaseModel):
    x: list[_Number]
    y: list[_Number]
    yaw: list[_Number]
    time: float | None = Field(None, allow_inf_nan=False)


def read(kind: type[Message], text: bytes, name: str) -> Message:
    try:
        return kind.model_validate_json(text)
    except ValidationError as errors:
        first = errors.errors()[0]
        raise NavolError(f"{'.'.join([name, *map(str, first['loc'])])}: {first['msg']}") from errors


class Session:
    """The robots of one `/navigator_reset`."""

    def __init__(self, model: Model, reset: Reset, seed: int) -> None:
        self._model, self._count = model, reset.batch_size
        self._driver = PolicyDriver(model, self._count, seed, stop_threshold=reset.stop_threshold)
        self._given_intrinsics: Floats | None = np.array(reset.intrinsic)[[0, 1, 0, 1], [0, 1, 2, 2]]
        self._first = np.ones(self._count, bool)
        self._last: tuple[Floats, float | None] | None = None

    def reset_one(self, slot: int) -> None:
        require(0 <= slot < self._count, f"env_id must be from 0 to {self._count - 1}, not {slot}")
        self._first[slot] = True

    def step(self, kind: GoalKind, fields: Mapping[str, bytes]) -> dict[str, Any]:
        """The reply to a step's form. A bad form changes nothing."""
        self._model.check_goal_kind(kind)
        count, camera = self._count, self._model.robot.camera

        def field(name: str) -> bytes:
            require(name in fields, f"the form has no field {name!r}")
            return fields[name]

        def columns(message: BaseModel, name: str) -> Floats:
            lists = [values for _, values in message if isinstance(values, list)]
            require(all(len(values) == count for values in lists), f"each list in {name} must have {count} numbers")
            return np.column_stack(lists)

        units = wire.decode_depth(field("depth"), count)
        depth = camera.in_range(wire.to_metres(self._model.fit_frames(units)))
        rgb = wire.decode_colour(field("image"), count, "image") if self._model.sensors.colour else None
        target: Floats = np.zeros((count, 2))
        if kind in ("point", "pixel", "image+point"):
            target = columns(read(_Goals, field("goal_data"), "goal_data"), "goal_data")
        picture = {"image": "goal", "image+point": "image_goal"}.get(kind)
        odometry = read(_Poses, fields["pose_data"], "pose_data") if "pose_data" in fields else None
        poses = columns(odometry, "pose_data") if odometry else np.zeros((count, 3))
        velocities: Floats = np.zeros((count, 2))
        if odometry and self._last:
            velocities = velocity_between(*self._last, poses, odometry.time, self._model.robot) * ~self._first[:, None]
        observation = Observation(
            depth=depth,
            rgb=rgb,
            intrinsics=np.tile(rescaled(self._intrinsics(units.shape[2], units.shape[1]), units, depth), (count, 1)),
            mount=np.tile(camera.mount, (count, 1)),
            goal=target * (kind != "pixel"),
            pose=poses,
            velocity=velocities,
            command=np.zeros((count, 2)),
            first=self._first,
            odometry=np.full(count, odometry is not None),
            goal_kind=kind,
            goal_image=wire.decode_colour(field(picture), count, picture) if picture else None,
            goal_pixel=target if kind == "pixel" else None,
        )
        plan = self._driver.plan(observation)
        self._first, self._last = np.zeros(count, bool), (poses, odometry.time) if odometry else None

        # A model with more candidates than the protocol has sends its best, and one with fewer repeats them.
        best = np.sort(np.argsort(-plan.scores, axis=1)[:, : wire.CANDIDATES], axis=1)
        sent = np.arange(count)[:, None], best.take(np.arange(wire.CANDIDATES), axis=1, mode="wrap")
        return {
            "trajectory": _with_third_column(plan.waypoints),
            "all_trajectory": _with_third_column(plan.candidates[sent]),
            "all_values": plan.scores[sent].tolist(),
        }

    def _intrinsics(self, width: int, height: int) -> Floats:
        """NavDP uses the client's only to draw with, so some clients send those of another frame, or a placeholder."""
        given = self._given_intrinsics
        if given is not None and not fits(given, width, height):
            message = "`intrinsic` does not fit frames of %d x %d, so the robot's field of view is used"
            logging.getLogger("navol").warning(message, width, height)
            given = self._given_intrinsics = None
        return self._model.robot.camera.intrinsics(width, height) if given is None else given


def _with_third_column(paths: Floats) -> list[Any]:
    return (wire.to_waypoints(paths) @ np.eye(2, 3)).round(5).tolist()
