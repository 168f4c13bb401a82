"""The picture that `navol scene` draws: a row for each storey, with its floor plan and the robot's view of it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from navol.actors.backend import Backend
from navol.arrays import Floats
from navol.evaluation.viewpoint import viewpoint
from navol.files import replacing
from navol.frames import to_world
from navol.planner.episodes import LENGTHS, Episode
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.raster import Lattice
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Horizon, Sensors

_ROUTE_COLOURS = ("#d62728", "#1f5fd0", "#e07b00", "#8a2bb8")
ROUTES = len(_ROUTE_COLOURS)
MAX_ROWS = 24
_LEGEND = {
    "starts and goals": (205, 235, 200),
    "cut off": (250, 225, 150),
    "outdoors": (205, 220, 240),
    "too tight": (200, 200, 200),
    "obstacle or no floor": (70, 70, 70),
    "keep-out or unknown": (150, 95, 110),
}
# All sizes are in pixels.
_PLAN = (860, 560)
_VIEW = (440, 275)
_GAP = 10
_TITLE = 34
_WIDTH = _PLAN[0] + 2 * _VIEW[0] + 4 * _GAP
_ROW = _TITLE + _PLAN[1] + _GAP
_FONT = ImageFont.load_default(18)


class ScenePicture:
    def __init__(self, path: Path, robot: Robot) -> None:
        self._path, self._robot = path, robot
        self._rows: list[Image.Image] = []
        self._left_out = 0

    def add(self, floor: Floor, episodes: Sequence[Episode]) -> None:
        if len(self._rows) == MAX_ROWS:
            self._left_out += 1
            return
        row = Image.new("RGB", (_WIDTH, _ROW), "white")
        pen = ImageDraw.Draw(row)
        pen.text((_GAP, _GAP), f"{floor.scene.name}, floor at {floor.scene.floor_z:z.2f} m", "black", _FONT)
        routes = _routes(episodes)
        row.paste(_plan(floor, routes), (_GAP, _TITLE))
        for k, view in enumerate(_views(floor, routes, self._robot)):
            x, y = _PLAN[0] + 2 * _GAP + k % 2 * (_VIEW[0] + _GAP), _TITLE + k // 2 * (_VIEW[1] + _GAP)
            row.paste(view, (x, y))
            pen.rectangle((x, y, x + _VIEW[0] - 1, y + _VIEW[1] - 1), outline=_ROUTE_COLOURS[k], width=4)
        self._rows.append(row)

    def save(self, comment: str) -> None:
        """Write the PNG file, with `comment` in its metadata."""
        if not self._rows:
            return
        picture = Image.new("RGB", (_WIDTH, _ROW * len(self._rows) + _TITLE), "white")
        for k, row in enumerate(self._rows):
            picture.paste(row, (0, k * _ROW))
        pen = ImageDraw.Draw(picture)
        x, y = _GAP, picture.height - _TITLE
        for meaning, colour in _LEGEND.items():
            pen.rectangle((x, y, x + 20, y + 20), colour)
            pen.text((x + 28, y), meaning, "black", _FONT)
            x += 55 + round(_FONT.getlength(meaning))
        more = f" {self._left_out} more storeys are not drawn." if self._left_out else ""
        pen.text((x, y), f"A route begins at its dot.{more}", "black", _FONT)
        metadata = PngInfo()
        metadata.add_text("Comment", comment)
        with replacing(self._path) as file:
            picture.save(file, "PNG", pnginfo=metadata)


def _routes(episodes: Sequence[Episode]) -> list[Floats]:
    """Return the expert's route from each start to its goal, as points (P, 2) in the world frame."""
    if not episodes:
        return []
    horizon = Horizon(count=round(8 * LENGTHS[1] / Horizon().spacing))  # Waypoints crowd together in tight places.
    planner = Backend().new_planner(episodes[0].floor.footprint, horizon, len(episodes))
    for slot, episode in enumerate(episodes):
        planner.assign(slot, episode.floor, episode.goal)
    starts = np.array([episode.start for episode in episodes])
    return list(np.concatenate([starts[:, None, :2], to_world(starts, planner.paths(starts))], axis=1))


def _plan(floor: Floor, routes: list[Floats]) -> Image.Image:
    """Draw the floor from above with its routes, with x to the right and y up."""
    grid = floor.clearance
    fits = grid.values >= floor.footprint.radius
    roomy = floor.roomy if routes else np.zeros_like(fits)
    kept_out = Lattice(grid.x, grid.y, grid.cell, fits.shape).cover(floor.scene.keep_out, -1, 1)
    kinds = {
        "keep-out or unknown": kept_out,
        "obstacle or no floor": grid.values < grid.cell,
        "starts and goals": roomy,
        "outdoors": fits & ~floor.indoors,
        "cut off": floor.islands()[0] > 0,
    }
    colours = np.array([_LEGEND[meaning] for meaning in (*kinds, "too tight")], np.uint8)
    nodes = colours[np.select(list(kinds.values()), range(len(kinds)), len(kinds))]
    zoom = min(_PLAN[0] / fits.shape[0], (_PLAN[1] - _TITLE) / fits.shape[1])
    size = max(round(fits.shape[0] * zoom), 1), max(round(fits.shape[1] * zoom), 1)
    plan = Image.new("RGB", _PLAN, "white")
    plan.paste(Image.fromarray(nodes.transpose(1, 0, 2)[::-1]).resize(size, Image.Resampling.BOX))

    pen = ImageDraw.Draw(plan)
    for route, colour in zip(routes, _ROUTE_COLOURS, strict=False):
        pixels = ((route - [grid.x, grid.y]) / grid.cell + 0.5) * [zoom, -zoom] + [0, size[1]]
        pen.line(pixels.ravel().tolist(), colour, 3)
        pen.ellipse([*(pixels[0] - 6), *(pixels[0] + 6)], colour)
    metres = 10 ** math.floor(math.log10(fits.shape[0] * grid.cell / 2))
    end, y = metres / grid.cell * zoom, size[1] + _TITLE / 2
    pen.line((0, y, end, y), "black", 3)
    pen.text(
        (end + _GAP, y), f"{metres:g} m; lower left corner at ({grid.x:z.1f}, {grid.y:z.1f})", "black", _FONT, "lm"
    )
    return plan


def _views(floor: Floor, routes: list[Floats], robot: Robot) -> list[Image.Image]:
    """Render the camera's view from the start of each route, looking along the route."""
    if not routes:
        return []
    camera = viewpoint(robot)
    simulator = EmbeddedSimulator(replace(robot, camera=camera), Sensors(*_VIEW, colour=True), len(routes))
    for slot, route in enumerate(routes):
        (x, y), (ahead_x, ahead_y) = route[0], route[8] - route[0]
        simulator.reset(slot, floor, (x, y, math.atan2(ahead_y, ahead_x)), camera.mount)
    frames = simulator.observe(np.ones(len(routes), bool))[1]
    assert frames is not None
    return [Image.fromarray(frame) for frame in frames]
