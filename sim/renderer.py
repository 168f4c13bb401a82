"""Renders depth and colour frames of scenes by ray casting."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from navol.arrays import Array, Floats, kernel
from navol.robot.camera import YAW, Camera, pixel_slopes, rotation
from navol.scenes.scene import Scene, area_vectors
from navol.sim.embree import DIRECTION, FAR, ORIGIN, PACKET, TRIANGLE, Tracer, U, V, intersect, new_packet, trace
from navol.types import Sensors

_TILE_WIDTH, _TILE_HEIGHT = 4, 2
_SIGHT = 200.0
"""The range of the colour camera, in metres."""
_SKY = np.array([170, 195, 225], np.uint8)
_SUN = np.array([0.35, 0.5, 0.79])


class Stage:
    """A scene that is prepared for rendering."""

    def __init__(self, scene: Scene) -> None:
        self.scene, self.tracer = scene, Tracer(scene.triangles)

    @cached_property
    def surfaces(self) -> tuple[Array, ...]:
        """The normals, colours and textures that `_shade` needs. They are computed only if colour is rendered."""
        scene = self.scene
        vectors = area_vectors(scene.triangles)
        normals = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-20)
        texels = np.concatenate([np.empty((0, 3), np.uint8), *(texture.reshape(-1, 3) for texture in scene.textures)])
        shapes = np.array([texture.shape[:2] for texture in scene.textures], np.int64).reshape(-1, 2)
        layout = np.column_stack([shapes.prod(1).cumsum() - shapes.prod(1), shapes])
        return normals, scene.colours, np.ascontiguousarray(scene.uv), scene.texture_of, layout, texels


def render(
    stages: dict[int, Stage], handles: Array, views: Floats, intrinsics: Floats, camera: Camera, sensors: Sensors
) -> tuple[Floats | None, Array | None]:
    """Return depth (N, H, W) and RGB (N, H, W, 3) frames, or None for a sensor that is off.

    `views` (N, 6) has each camera's x, y, z, yaw, pitch and roll. `handles` (N,) has the handle of each camera's
    `Tracer`. Where it is 0, the frames stay blank.
    """
    if not (sensors.depth or sensors.colour):
        return None, None
    shape = (len(views), sensors.height, sensors.width)
    depth = np.zeros(shape, np.float32)
    if not sensors.colour:
        _cast(intersect, handles, views, intrinsics, camera.near, camera.far, camera.far, depth, None, None)
        return depth, None
    triangles, barycentric = np.full(shape, -1, np.int32), np.zeros((*shape, 2), np.float32)
    _cast(intersect, handles, views, intrinsics, camera.near, camera.far, _SIGHT, depth, triangles, barycentric)
    rgb = np.zeros((*shape, 3), np.uint8)
    for n in np.flatnonzero(handles).tolist():
        yaw = views[n, YAW]
        _shade(triangles[n].ravel(), barycentric[n].reshape(-1, 2), yaw, rgb[n].reshape(-1, 3), *stages[n].surfaces)
    return depth if sensors.depth else None, rgb


@kernel
def _cast(
    function: Any,
    handles: Array,
    views: Floats,
    intrinsics: Floats,
    near: float,
    far: float,
    sight: float,
    depth: Floats,
    triangles: Array | None,
    barycentric: Floats | None,
) -> None:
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
                for ray in range(PACKET):
                    row, column = top + ray // _TILE_WIDTH, side + ray % _TILE_WIDTH
                    for axis in range(3):
                        packet[DIRECTION + axis, ray] = of_row[axis, row] + of_column[axis, column]
                    packet[FAR, ray] = sight
                trace(function, handles[n], packet, words)
                for ray in range(PACKET):
                    row, column = top + ray // _TILE_WIDTH, side + ray % _TILE_WIDTH
                    if row < height and column < width and words[TRIANGLE, ray] >= 0:
                        if near <= packet[FAR, ray] <= far:
                            depth[n, row, column] = packet[FAR, ray]
                        if triangles is not None:
                            triangles[n, row, column] = words[TRIANGLE, ray]
                        if barycentric is not None:
                            barycentric[n, row, column, 0] = packet[U, ray]
                            barycentric[n, row, column, 1] = packet[V, ray]


@kernel
def _shade(
    triangles: Array,
    barycentric: Floats,
    yaw: float,
    rgb: Array,
    normals: Floats,
    colours: Array,
    uv: Floats,
    texture_of: Array,
    layout: Array,
    texels: Array,
) -> None:
    """Light both sides of each surface with ambient light, a fixed sun and a headlamp. Nothing casts a shadow."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    for pixel in range(len(triangles)):
        face = triangles[pixel]
        if face < 0:
            rgb[pixel] = _SKY
            continue
        b, c = barycentric[pixel, 0], barycentric[pixel, 1]
        a = 1 - b - c
        x, y, z = normals[face, 0], normals[face, 1], normals[face, 2]
        light = min(0.45 + 0.45 * abs(x * _SUN[0] + y * _SUN[1] + z * _SUN[2]) + 0.2 * abs(x * cos + y * sin), 1.0)
        texture, texel = texture_of[face], -1
        if texture >= 0:
            first, height, width = layout[texture, 0], layout[texture, 1], layout[texture, 2]
            u = a * uv[face, 0, 0] + b * uv[face, 1, 0] + c * uv[face, 2, 0]
            v = a * uv[face, 0, 1] + b * uv[face, 1, 1] + c * uv[face, 2, 1]
            texel = first + math.floor(-v * height) % height * width + math.floor(u * width) % width
        for channel in range(3):
            colour = a * colours[face, 0, channel] + b * colours[face, 1, channel] + c * colours[face, 2, channel]
            rgb[pixel, channel] = colour * light * (texels[texel, channel] / 255 if texel >= 0 else 1.0)
