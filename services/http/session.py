"""What the server keeps between a client's calls, and how it turns their fields into readings."""

import logging
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from navol.arrays import Floats
from navol.errors import NavolError, require
from navol.policy.engine import Engine
from navol.robot.camera import fits
from navol.runtime.driver import PolicyDriver, check_goal_kind
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import Readings
from navol.services.http import wire
from navol.services.http.plain_tracker import paths_for, turning_first
from navol.services.http.stop_rule import apply_stop_rule
from navol.types import GoalKind, Observation, Plan

MOST_ROBOTS = 256
_Number = Annotated[float, Field(ge=-1e7, le=1e7)]
_Triple = tuple[_Number, _Number, _Number]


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


def read[Message: BaseModel](kind: type[Message], text: bytes, name: str) -> Message:
    try:
        return kind.model_validate_json(text)
    except ValidationError as errors:
        first = errors.errors()[0]
        raise NavolError(f"{'.'.join([name, *map(str, first['loc'])])}: {first['msg']}") from errors


class Session:
    """The robots of one `/navigator_reset`."""

    def __init__(self, engine: Engine, reset: Reset, seed: int) -> None:
        self._model, self._count = engine.model, reset.batch_size
        self._pipeline = Pipeline.for_model(engine.model, self._count)
        self._driver = PolicyDriver(engine, self._count, seed)
        self._stop_threshold, self._steers = reset.stop_threshold, self._driver.map.route is not None
        self._intrinsics: Floats | None = np.array(reset.intrinsic)[[0, 1, 0, 1], [0, 1, 2, 2]]

    def reset_one(self, slot: int) -> None:
        require(0 <= slot < self._count, f"env_id must be from 0 to {self._count - 1}, not {slot}")
        self._pipeline.reset(slot)

    def step(self, kind: GoalKind, fields: Mapping[str, bytes]) -> dict[str, Any]:
        """The reply to a step's form. A bad form changes nothing.

        The client tracks the path itself. The pipeline's own commands stand in for its, to show when a robot stalls.
        """
        check_goal_kind(self._model, kind)
        plan, commands = self._pipeline.step(self._readings(kind, fields), self._plan)
        path = paths_for(commands, plan.waypoints, self._model.robot) if self._steers else plan.waypoints
        stopped = [plan.stopped.get(slot) for slot in range(self._count)]
        moving = np.array([reason is None for reason in stopped])[:, None, None]
        # A model with more candidates than the protocol has sends its best, and one with fewer repeats them.
        best = np.sort(np.argsort(-plan.scores, axis=1)[:, : wire.CANDIDATES], axis=1)
        sent = np.arange(self._count)[:, None], best.take(np.arange(wire.CANDIDATES), axis=1, mode="wrap")
        return {
            "trajectory": _with_third_column(np.where(moving, path, 0)),
            "all_trajectory": _with_third_column(np.where(moving[..., None], plan.candidates[sent], 0)),
            "all_values": np.where(moving[:, 0], plan.scores[sent], 0).tolist(),
            "stopped": stopped,
        }

    def _plan(self, observation: Observation) -> Plan:
        plan = self._driver.plan(observation)
        if self._model.has_navdp_scores:
            return apply_stop_rule(plan, observation.goal_kind != "none", self._stop_threshold)
        return turning_first(plan, self._model.robot) if self._steers else plan

    def _readings(self, kind: GoalKind, fields: Mapping[str, bytes]) -> Readings:
        count = self._count

        def field(name: str) -> bytes:
            require(name in fields, f"the form has no field {name!r}")
            return fields[name]

        def columns(message: BaseModel, name: str) -> Floats:
            lists = [values for _, values in message if isinstance(values, list)]
            require(all(len(values) == count for values in lists), f"each list in {name} must have {count} numbers")
            return np.column_stack(lists)

        model = self._model
        depth = wire.decode_depth(field("depth"), count) if model.robot.has_depth else None
        optional = model.perceives and model.sensors.depth and "image" not in fields
        rgb = wire.decode_colour(field("image"), count, "image") if model.sensors.colour and not optional else None
        frames = rgb if depth is None else depth
        target: Floats = np.zeros((count, 2))
        if kind in ("point", "pixel", "image+point"):
            target = columns(read(_Goals, field("goal_data"), "goal_data"), "goal_data")
        picture = {"image": "goal", "image+point": "image_goal"}.get(kind)
        odometry = read(_Poses, fields["pose_data"], "pose_data") if "pose_data" in fields else None
        return Readings(
            goal=np.zeros((count, 2)) if kind == "pixel" else target,
            depth=depth,
            depth_unit=wire.DEPTH_UNIT,
            rgb=rgb,
            pose=columns(odometry, "pose_data") if odometry else None,
            time=odometry.time if odometry else None,
            goal_kind=kind,
            goal_image=wire.decode_colour(field(picture), count, picture) if picture else None,
            goal_pixel=target if kind == "pixel" else None,
            intrinsics=None if frames is None else self._checked_intrinsics(frames.shape[2], frames.shape[1]),
        )

    def _checked_intrinsics(self, width: int, height: int) -> Floats | None:
        """NavDP uses the client's only to draw with, so some clients send those of another frame, or a placeholder."""
        if self._intrinsics is not None and not fits(self._intrinsics, width, height):
            message = "`intrinsic` does not fit frames of %d x %d, so the robot's field of view is used"
            logging.getLogger("navol").warning(message, width, height)
            self._intrinsics = None
        return self._intrinsics


def _with_third_column(paths: Floats) -> list[Any]:
    return (wire.to_waypoints(paths) @ np.eye(2, 3)).round(5).tolist()
