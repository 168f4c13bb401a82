"""Renders depth and colour frames of scenes by ray casting."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.robot.camera import Camera, pixel_slopes, rescaled, rotation
from navol.scenes.scene import GLASS, Scene
from navol.sim.embree import DIRECTION, FAR, ORIGIN, PACKET, TRIANGLE, Tracer, U, V, intersect, new_packet, trace
from navol.sim.lighting import Lighting
from navol.sim.shading import Hits, Surfaces, glaze, normals_and_areas, prepare, shade
from navol.types import Sensors

_TILE_WIDTH, _TILE_HEIGHT = 4, 2
_SIGHT = 200.0
"""The range of the colour camera, in metres."""
_UNTRACED = -2


class Stage:
    """A scene that is prepared for rendering. What only colour needs is prepared when it is first used."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self._opaque = scene, scene.texture_of != GLASS
        self.tracer = Tracer(scene.triangles[self._opaque])
        """Of all but the glass."""

    @cached_property
    def surfaces(self) -> Surfaces:
        return prepare(self.scene, self._opaque)

    @cached_property
    def glass(self) -> tuple[Tracer, Floats] | None:
        """If there is glass: a tracer of all the triangles, with the glass last, and the normals of the glass."""
        triangles, opaque = self.scene.triangles, self._opaque
        if opaque.all():
            return None
        normals, _ = normals_and_areas(triangles[~opaque])
        return Tracer(np.concatenate([triangles[opaque], triangles[~opaque]])), normals


def render(
    stages: dict[int, Stage],
    handles: Array,
    views: Floats,
    intrinsics: Floats,
    camera: Camera,
    sensors: Sensors,
    lightings: Sequence[Lighting],
) -> tuple[Floats | None, Array | None, Floats | None]:
    """Return `depth`, `rgb` and `rgb_depth` as in `Frames`, or None for a sensor that is off.

    `views` (N, 6) has each camera's x, y, z, yaw, pitch and roll. `handles` (N,) has the handle of each camera's
    `Tracer`. Where it is 0, the frames stay blank.
    """
    shape = len(views), sensors.height, sensors.width
    depth, rgb, distances = np.zeros(shape, np.float32) if sensors.depth else None, None, None
    if sensors.colour:
        width, height = sensors.colour_size or (sensors.width, sensors.height)
        rgb = np.zeros((len(views), height, width, 3), np.uint8)
        lenses, distances = rescaled(intrinsics, shape, rgb.shape), np.zeros(rgb.shape[:3], np.float32)
        for n in np.flatnonzero(handles).tolist():
            distances[n] = _draw(stages[n], views[n], lenses[n], lightings[n], rgb[n])
            if depth is not None and rgb.shape[:3] == shape:
                depth[n] = camera.in_range(distances[n])
    if depth is not None and (rgb is None or rgb.shape[:3] != shape):
        _cast(intersect, handles, views, intrinsics, float(camera.near), float(camera.far), depth, None, None)
    return depth, rgb, distances


def _draw(stage: Stage, view: Floats, lens: Floats, lighting: Lighting, rgb: Array) -> Floats:
    """Fill `rgb` (H, W, 3), and return the depth of all but the glass."""
    height, width, _ = rgb.shape
    shape = 1, height, width
    found = np.zeros(shape, np.float32), np.full(shape, _UNTRACED, np.int32), np.empty((*shape, 2), np.float32)
    rays, hits = _rays(view, lens, width, height), Hits(*(array[0] for array in found))

    def cast(tracer: Tracer) -> None:
        _cast(intersect, np.array([tracer.handle], np.uint64), view[None], lens[None], 0.0, _SIGHT, *found)

    panes = None
    if stage.glass:
        cast(stage.glass[0])
        panes = hits.triangles - len(stage.surfaces.normals)
        hits.triangles[panes >= 0], hits.depth[panes >= 0] = _UNTRACED, 0.0
    cast(stage.tracer)
    shade(hits, rays, view, min(lens[:2]), stage.surfaces, lighting, rgb)
    if stage.glass and panes is not None:
        glaze(panes, rays, stage.glass[1], lighting, rgb)
    return hits.depth


@kernel
def _rays(view: Floats, lens: Floats, width: int, height: int) -> Floats:
    """Each pixel's direction (H, W, 3) in the world frame, at a depth of 1."""
    (left, up), axes = pixel_slopes(lens, width, height), rotation(view[3], view[4], view[5])
    rays = np.empty((height, width, 3), np.float32)
    for row in range(height):
        for column in range(width):
            for axis in range(3):
                rays[row, column, axis] = axes[axis, 0] + axes[axis, 1] * left[column] + axes[axis, 2] * up[row]
    return rays


@kernel
def _cast(
    function: Any,
    handles: Array,
    views: Floats,
    intrinsics: Floats,
    near: float,
    far: float,
    depth: Floats,
    triangles: Array | None,
    barycentric: Floats | None,
) -> None:
    """Fill `depth` (N, H, W). If there are `triangles`, it traces only around the pixels that are `_UNTRACED`."""
    _, height, width = depth.shape
    packet = new_packet()
    words = packet.view(np.int32)
    # A ray's direction is the sum of a part that its row gives and a part that its column gives.
    of_row, of_column = np.empty((3, height + _TILE_HEIGHT)), np.empty((3, width + _TILE_WIDTH))
    for n in np.flatnonzero(handles):
        x, y, z, yaw, pitch, roll = views[n]
        packet[ORIGIN], packet[ORIGIN + 1], packet[ORIGIN + 2] = x, y, z
        left, up = pixel_slopes(intrinsics[n], width + _TILE_WIDTH, height + _TILE_HEIGHT)
        axes = rotation(yaw, pitch, roll)
        for axis in range(3):
            for row in range(len(up)):
                of_row[axis, row] = axes[axis, 0] + axes[axis, 2] * up[row]
            for column in range(len(left)):
                of_column[axis, column] = axes[axis, 1] * left[column]
        for top in range(0, height, _TILE_HEIGHT):
            for side in range(0, width, _TILE_WIDTH):
                wanted = triangles is None
                for ray in range(PACKET):
                    row, column = top + ray // _TILE_WIDTH, side + ray % _TILE_WIDTH
                    for axis in range(3):
                        packet[DIRECTION + axis, ray] = of_row[axis, row] + of_column[axis, column]
                    packet[FAR, ray] = far
                    if triangles is not None:
                        wanted |= triangles[n, min(row, height - 1), min(column, width - 1)] == _UNTRACED
                if not wanted:
                    continue
                trace(function, handles[n], packet, words)
                for ray in range(PACKET):
                    row, column = top + ray // _TILE_WIDTH, side + ray % _TILE_WIDTH
                    if row >= height or column >= width:
                        continue
                    if words[TRIANGLE, ray] >= 0 and packet[FAR, ray] >= near:
                        depth[n, row, column] = packet[FAR, ray]
                    if triangles is not None:
                        triangles[n, row, column] = words[TRIANGLE, ray]
                    if barycentric is not None:
                        barycentric[n, row, column, 0] = packet[U, ray]
                        barycentric[n, row, column, 1] = packet[V, ray]
