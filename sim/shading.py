"""The colour of what a camera's rays hit: filtered textures under a `Lighting`."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from navol.arrays import Array, Floats, kernel
from navol.grid import Grid, sample
from navol.scenes.raster import Lattice
from navol.scenes.scene import Scene, area_vectors
from navol.sim.lighting import Lighting

_LEVELS = 12
_SHADE_WIDTH = 0.12
"""Metres over which the floor brightens beside a thing, and the thing above the floor."""
_SHADING_HEIGHTS = 0.04, 0.8
_MOST_NODES = 2e6


class Surfaces(NamedTuple):
    """What `shade` needs to know of F triangles and their T textures."""

    normals: Floats
    colours: Array
    uv: Floats
    texture_of: Array
    densities: Floats
    """(F,) texels in a metre."""
    mipmaps: Array
    """(T, _LEVELS, 3) the first texel, the height and the width of each texture, halved again and again."""
    texels: Array
    occlusion: Grid
    """From 0 on open floor to 1 under and beside things. It is the same for every robot."""
    floor_z: float


class Hits(NamedTuple):
    """Where the rays of a frame (H, W) end."""

    depth: Floats
    triangles: Array
    """-1 for a miss."""
    barycentric: Floats


def prepare(scene: Scene, faces: Array) -> Surfaces:
    """For those `faces` of the scene."""
    triangles, uv, texture_of = scene.triangles[faces], scene.uv[faces], scene.texture_of[faces]
    normals, areas = normals_and_areas(triangles)
    levels = [level for texture in scene.textures for level in _halvings(texture)]
    shapes = np.array([level.shape[:2] for level in levels], np.int64).reshape(-1, 2)
    mipmaps = np.column_stack([shapes.prod(1).cumsum() - shapes.prod(1), shapes]).reshape(-1, _LEVELS, 3)
    texels = np.concatenate([np.empty((0, 3), np.uint8), *(level.reshape(-1, 3) for level in levels)])
    sizes = np.append(mipmaps[:, 0, 1:].prod(1), 1)[texture_of]
    (du1, dv1), (du2, dv2) = (uv[:, 1:] - uv[:, :1]).transpose(1, 2, 0)
    densities = np.sqrt(np.abs(du1 * dv2 - du2 * dv1) / 2 * sizes / areas).astype(np.float32)
    occlusion = _occlusion(triangles, scene.floor_z)
    return Surfaces(
        normals, scene.colours[faces], uv, texture_of, densities, mipmaps, texels, occlusion, float(scene.floor_z)
    )


def normals_and_areas(triangles: Floats) -> tuple[Floats, Floats]:
    vectors = area_vectors(triangles)
    areas = np.linalg.norm(vectors, axis=1).clip(1e-20)
    return vectors / areas[:, None], areas


def _halvings(texture: Array) -> list[Array]:
    pictures = [Image.fromarray(texture)]
    while len(pictures) < _LEVELS:
        pictures.append(pictures[-1].reduce(2))
    return [np.asarray(picture) for picture in pictures]


def _occlusion(triangles: Floats, floor_z: float) -> Grid:
    corners = triangles.reshape(-1, 3) if len(triangles) else np.zeros((1, 3))
    low, high = corners.min(0), corners.max(0)
    lattice = Lattice.over(low, high, max(0.05, math.sqrt(float(np.prod((high - low)[:2])) / _MOST_NODES)))
    things = lattice.touch(triangles, *(floor_z + height for height in _SHADING_HEIGHTS))
    return lattice.grid(
        (1.6 * ndimage.gaussian_filter(things, _SHADE_WIDTH / lattice.cell, output=np.float32)).clip(0, 1)
    )


@kernel
def shade(hits: Hits, rays: Floats, eye: Floats, focal: float, surfaces: Surfaces, light: Lighting, rgb: Array) -> None:
    """Fill a frame (H, W, 3), whose `rays` (H, W, 3) have a depth of 1, from the `eye` at x, y, z."""
    normals, colours, uv, texture_of, densities, mipmaps, texels, occlusion, floor_z = surfaces
    depths, triangles, barycentric = hits
    for row in range(rgb.shape[0]):
        for column in range(rgb.shape[1]):
            face = triangles[row, column]
            if face < 0:
                rgb[row, column, 0], rgb[row, column, 1], rgb[row, column, 2] = light.sky
                continue
            depth, dx, dy, dz = depths[row, column], rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
            x, y, height = eye[0] + depth * dx, eye[1] + depth * dy, eye[2] + depth * dz - floor_z
            nx, ny, nz = normals[face, 0], normals[face, 1], normals[face, 2]
            facing = abs(nx * dx + ny * dy + nz * dz) / math.sqrt(dx * dx + dy * dy + dz * dz)
            lit = light.ambient + abs(nx * light.sun[0] + ny * light.sun[1] + nz * light.sun[2])
            lit, glare = min(lit + light.headlamp * facing, 1.0), 0.0
            if light.pools:
                lit *= 1 + light.pools * min(max(light.pool_sharpness * _pools(light, x + height, y), -1.0), 1.0)
            if abs(height) < 2 * _SHADE_WIDTH:
                rise = abs(height) / (2 * _SHADE_WIDTH)
                lit *= 1 - light.contact_shade * (1 - rise) * sample(occlusion, x, y)
            if abs(height) < _SHADING_HEIGHTS[0] and abs(nz) > 0.9:
                if light.shadow:
                    lit *= 1 - light.shadow * sample(occlusion, x - light.shadow_offset[0], y - light.shadow_offset[1])
                if light.gloss:  # The lamps hang over the pools, and the floor mirrors them.
                    mirrored = 2.5 / max(-dz, 0.05)
                    glare = 255 * light.gloss * max(_pools(light, x + mirrored * dx, y + mirrored * dy), 0.0) ** 4
            b, c = barycentric[row, column, 0], barycentric[row, column, 1]
            a, red, green, blue = 1 - b - c, 1.0, 1.0, 1.0
            texture = texture_of[face]
            if texture >= 0:
                covered, level = densities[face] * depth / (focal * math.sqrt(facing + 0.01)), 0
                while covered > 1.2 and level < _LEVELS - 1:
                    covered, level = covered / 2, level + 1
                u = a * uv[face, 0, 0] + b * uv[face, 1, 0] + c * uv[face, 2, 0]
                v = a * uv[face, 0, 1] + b * uv[face, 1, 1] + c * uv[face, 2, 1]
                first, rows, columns = (
                    mipmaps[texture, level, 0],
                    mipmaps[texture, level, 1],
                    mipmaps[texture, level, 2],
                )
                top, bottom, down = _between(-v, rows)
                left, right, across = _between(u, columns)
                red = green = blue = 0.0
                for texel, share in (
                    (top * columns + left, (1 - down) * (1 - across)),
                    (top * columns + right, (1 - down) * across),
                    (bottom * columns + left, down * (1 - across)),
                    (bottom * columns + right, down * across),
                ):
                    at, weight = np.uint64(first + texel), share / 255
                    red, green = red + weight * texels[at, 0], green + weight * texels[at, 1]
                    blue += weight * texels[at, 2]
            for k, tint in ((0, red), (1, green), (2, blue)):
                colour = a * colours[face, 0, k] + b * colours[face, 1, k] + c * colours[face, 2, k]
                rgb[row, column, k] = min(colour * tint * lit + glare, 255.0)


@kernel
def _between(coordinate: float, size: int) -> tuple[int, int, float]:
    """The two texels around a texture coordinate, which wraps, and the share of the second."""
    place = (coordinate - np.floor(coordinate)) * size + 0.5
    after = min(max(int(place), 0), size)
    return after - 1 if after else size - 1, after if after < size else 0, place - after


@kernel
def _pools(light: Lighting, x: float, y: float) -> float:
    """From -1 in the shade to 1 under a lamp."""
    ax, ay, bx, by = light.pool_waves
    return _wave(ax * x + ay * y) * _wave(bx * x + by * y)


@kernel
def _wave(angle: float) -> float:
    """Like a sine, and several times faster."""
    phase = 2 * (angle / math.tau - np.floor(angle / math.tau)) - 1
    return 4 * phase * (1 - abs(phase))


@kernel
def glaze(panes: Array, rays: Floats, normals: Floats, light: Lighting, rgb: Array) -> None:
    """Tint a frame where `panes` (H, W) has an index into `normals`. Glass mirrors more when it is seen aslant."""
    for row, column in np.argwhere(panes >= 0):
        face, dx, dy, dz = panes[row, column], rays[row, column, 0], rays[row, column, 1], rays[row, column, 2]
        facing = abs(normals[face, 0] * dx + normals[face, 1] * dy + normals[face, 2] * dz)
        opacity = light.glass + (1 - light.glass) * (1 - facing / math.sqrt(dx * dx + dy * dy + dz * dz)) ** 5
        for k, mirrored in enumerate((175.0, 200.0, 200.0)):
            rgb[row, column, k] = rgb[row, column, k] + opacity * (mirrored - rgb[row, column, k])
