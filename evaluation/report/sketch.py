"""Converts recorded episodes to what the report draws: plain data in the world frame, with pictures as data URLs."""

import base64
import io
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from PIL import Image

from navol.actors.rules import Outcome
from navol.arrays import Array, Floats
from navol.evaluation.scores import episode_scores
from navol.evaluation.trace import Moment, Recorder
from navol.evaluation.viewpoint import viewpoint
from navol.frames import to_world
from navol.planner.episodes import Episode
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.crowd import FIELDS, NUMBER, X, Y
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.figures import draw_people
from navol.sim.rig import Rig
from navol.sim.simulator import Randomization
from navol.types import Sensors

_MOST_REPLAYS = 3
_MOST_FRAMES = 100
_ROUTE_POINTS = 80
_FORECAST_SECONDS = 2.0
_VIEW_WIDTH, _PLAN_SIDE = 192, 1000
"""The width of a replay's frames and the longest side of a floor plan, in pixels."""
_SQUARE = 0.5
"""Metres along the side of a square in the map of lost time."""


def sketch(
    episodes: Sequence[Episode], outcomes: Sequence[Outcome], recorder: Recorder, robot: Robot, first: int
) -> list[dict[str, Any]]:
    """Return the report's data for each floor of a batch of episodes, which are numbered from `first`.

    Only the worst few episodes get a replay. The worst one gets a replay even if it was a clean success.
    """
    scores = [episode_scores(outcome, robot.max_speed) for outcome in outcomes]
    ranks = [(score["success"], score["clean_success"], score["spl"]) for score in scores]
    worst = sorted(range(len(ranks)), key=ranks.__getitem__)[:_MOST_REPLAYS]
    replayed = [worst[0], *(number for number in worst[1:] if not scores[number]["clean_success"])]
    by_floor: dict[Floor, list[dict[str, Any]]] = {}
    for number, (episode, outcome) in enumerate(zip(episodes, outcomes, strict=True)):
        moments = recorder.moments[outcome.number]
        expert = np.vstack([episode.start[:2], recorder.expert_routes[outcome.number]])
        drawn = {
            "number": first + number,
            "rank": ranks[number],
            "contacts": outcome.contacts,
            "seconds": outcome.seconds,
            "goal": _plain(episode.goal),
            "route": _plain(_subsample(np.array([moment.pose[:2] for moment in moments]))),
            "expert": _plain(_subsample(expert[np.r_[True, np.diff(expert, axis=0).any(1)]])),
            "lost": _lost_seconds(moments, robot),
            "replay": _replay(episode, moments, robot) if number in replayed else None,
        }
        by_floor.setdefault(episode.floor, []).append(drawn)
    return [
        {"scene": f.scene.name, "height": f.scene.floor_z, "plan": _plan(f), "episodes": e} for f, e in by_floor.items()
    ]


def _plan(floor: Floor) -> dict[str, Any]:
    grid = floor.distances
    shades = np.select([grid.values < grid.cell, floor.clearance.values < floor.footprint.radius], [110, 228], 255)
    picture = Image.fromarray(shades.astype(np.uint8).T[::-1])
    picture.thumbnail((_PLAN_SIDE, _PLAN_SIDE), Image.Resampling.BOX)
    corner, size = np.array([grid.x, grid.y]) - grid.cell / 2, np.multiply(grid.values.shape, grid.cell)
    return {"picture": _data_url(picture, "png"), "box": _plain([*corner, *size])}


def _lost_seconds(moments: list[Moment], robot: Robot) -> list[Any]:
    """Return rows of x, y and the seconds lost in that square, compared with nearing the goal at half of top speed."""
    progress = np.nan_to_num(-np.diff(np.nan_to_num([m.remaining for m in moments], posinf=np.nan)))
    lost = (robot.period - progress / (robot.max_speed / 2)).clip(0, 3 * robot.period)
    places = np.array([moment.pose[:2] for moment in moments])[:-1]
    squares, index = np.unique(np.floor(places / _SQUARE), axis=0, return_inverse=True)
    sums = np.bincount(index.ravel(), lost, len(squares))
    return _plain(np.column_stack([(squares + 0.5) * _SQUARE, sums])[sums > 0.1])


def _replay(episode: Episode, moments: list[Moment], robot: Robot) -> dict[str, Any]:
    """Return the data that replay one episode.

    The colour frames are rendered afterwards from the robot's poses. The depth frames are those that the driver was
    given.
    """
    stride = math.ceil(len(moments) / _MOST_FRAMES)
    shown = moments[::stride]
    poses = np.array([moment.pose for moment in shown])
    camera = viewpoint(robot)
    sensors = Sensors(_VIEW_WIDTH, 8 * camera.height_for(_VIEW_WIDTH // 8), colour=True)
    depths = [moment.depth for moment in shown if moment.depth is not None]
    return {
        "period": stride * robot.period,
        "poses": _plain(poses),
        "colour": _frame_strip(
            _film(episode, shown, stride * robot.period, replace(robot, camera=camera), sensors), "jpeg"
        ),
        "depth": _frame_strip(np.array(depths), "png") if depths else None,
        "people": [_plain(moment.people[:, (X, Y, NUMBER)]) for moment in shown],
        "forecasts": [_plain(_forecast_lines(moment)) for moment in shown],
        "candidates": _plain(to_world(poses, np.array([moment.candidates for moment in shown]))[:, :, 1::2]),
        "scores": _plain([moment.scores for moment in shown]),
        "chosen": _plain(to_world(poses, np.array([moment.waypoints for moment in shown]))),
        "remaining": _plain([moment.remaining for moment in shown]),
        "estimate": _plain([moment.estimate for moment in shown]),
    }


def _film(episode: Episode, moments: list[Moment], period: float, robot: Robot, sensors: Sensors) -> Array:
    """The colour frames (M, H, W, 3) of moments that are `period` seconds apart."""
    simulator, rig = EmbeddedSimulator(robot, sensors, len(moments)), Rig(robot, sensors, len(moments))
    counts = np.array([len(moment.people) for moment in moments])
    people, mount = np.zeros((len(moments), counts.max(), FIELDS)), episode.mount or robot.mount
    for slot, moment in enumerate(moments):
        simulator.reset(slot, episode.floor, tuple(moment.pose.tolist()), mount)
        rig.reset(slot, mount, Randomization())
        people[slot, : counts[slot]], rig.seconds[slot] = moment.people, slot * period
    frames = simulator.observe(np.ones(len(moments), bool))
    if counts.any():
        draw_people(frames, rig, simulator.poses, people, counts)
    return np.asarray(frames.rgb)


def _forecast_lines(moment: Moment) -> Floats:
    """(P, 2, 2) where the driver believed each person to be, and where `_FORECAST_SECONDS` later."""
    known = moment.forecasts[np.isfinite(moment.forecasts[:, 0])]
    ends = np.stack([known[:, :2], known[:, :2] + _FORECAST_SECONDS * known[:, 2:4]], axis=1)
    return to_world(moment.pose[None], ends[None])[0]


def _subsample(points: Floats) -> Floats:
    return points[np.unique(np.linspace(0, len(points) - 1, _ROUTE_POINTS).round().astype(int))]


def _plain(numbers: Any) -> list[Any]:
    """Return nested lists for JSON, rounded to two decimals (centimetres), with None for values that are not finite."""
    array = np.asarray(numbers, np.float64).round(2)
    return np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()


def _frame_strip(frames: Array, kind: str) -> str:
    """Return the data URL of one picture in which the frames are stacked from top to bottom."""
    return _data_url(Image.fromarray(np.concatenate(frames)), kind)


def _data_url(picture: Image.Image, kind: str) -> str:
    file = io.BytesIO()
    picture.save(file, kind)
    return f"data:image/{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
