"""Time and memory for large scenes, and for many.

python benchmarks/scenes.py open [CASE...]    `navol scene` on each large file, with an empty cache and again
python benchmarks/scenes.py many [COUNT...]   peak memory of `navol train` on Ray, with that many scenes
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil
import trimesh
from PIL import Image

from navol.scenes.generator.buildings import generate
from navol.scenes.solids import Solid, solids_to_scene

NAVOL = [sys.executable, "-P", "-m", "navol"]
CASES = ("2M.glb", "2M.usdc", "2M.ply", "2M.stl", "2M.obj", "2M.dae", "100m.glb", "100m.yaml")
"""Triangles or the side of the floor, and the format. 9.9M.glb and 195m.glb are near the limits."""


def mesh_of(triangles: np.ndarray, at_least: int = 0) -> trimesh.Trimesh:
    """With Y up, and with the longest triangles cut up until there are enough."""
    vertices, faces = triangles.reshape(-1, 3)[:, [0, 2, 1]] * [1, 1, -1], np.arange(3 * len(triangles)).reshape(-1, 3)
    while (lacking := at_least - len(faces)) > 0:
        lengths = np.linalg.norm(vertices[faces[:, 0]] - vertices[faces[:, 1]], axis=1)
        longest = np.argsort(-lengths)[: min(lacking // 3 + 1, len(faces) * 3 // 4)]
        vertices, faces = trimesh.remesh.subdivide(vertices, faces, longest)
    return trimesh.Trimesh(vertices, faces, process=False)


def warehouse(side: float) -> list[Solid]:
    places = np.arange(4, side - 3, 4.0)
    racks = [Solid(x, y, 0, 2.5, 1, 0, 2.2) for x in places for y in places]
    walls = [Solid(side / 2, end, 0, side, 0.2, 0, 5) for end in (0, side)]
    walls += [Solid(end, side / 2, 0, 0.2, side, 0, 5) for end in (0, side)]
    return [Solid(side / 2, side / 2, 0, side, side, -0.2, 0), *walls, *racks]


def write(path: Path) -> None:
    size = float(path.stem[:-1])
    if path.suffix == ".yaml":
        metres = np.arange(0, size, 0.05)
        racks = (metres % 4 < 2.5)[:, None] & (metres % 4 < 1)
        specks = np.random.default_rng(0).random(racks.shape) < 1e-3
        Image.fromarray(np.where(racks | specks, 0, 254).astype(np.uint8)).save(path.with_suffix(".pgm"))
        path.write_text(f"image: {path.stem}.pgm\nresolution: 0.05\norigin: [0, 0, 0]\nfree_thresh: 0.196\n")
    elif path.stem.endswith("m"):
        mesh_of(solids_to_scene("", warehouse(size)).triangles).export(path)
    elif path.suffix == ".usdc":
        from pxr import Usd, UsdGeom, Vt

        mesh, stage = mesh_of(generate(1).triangles, int(size * 1e6)), Usd.Stage.CreateNew(str(path))
        prim = UsdGeom.Mesh.Define(stage, "/building")
        prim.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(mesh.vertices))
        prim.CreateFaceVertexCountsAttr(Vt.IntArray.FromNumpy(np.full(len(mesh.faces), 3)))
        prim.CreateFaceVertexIndicesAttr(Vt.IntArray.FromNumpy(mesh.faces.ravel()))
        stage.Save()
    else:
        mesh_of(generate(1).triangles, int(size * 1e6)).export(path)


def open_scene(path: Path) -> str:
    start = time.perf_counter()
    # Linux counts a parent's peak memory as its child's, so this process never builds a mesh itself.
    child = subprocess.Popen([*NAVOL, "scene", path], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return f"{time.perf_counter() - start:5.1f} s {usage.ru_maxrss / 1e6:4.1f} GB"


def open_each(cases: list[str], folder: Path) -> None:
    for case in ("20m.glb", *cases):
        subprocess.run([sys.executable, __file__, "write", folder / case], check=True)
        first, again = open_scene(folder / case), open_scene(folder / case)
        if case in cases:  # The small one has the kernels compiled.
            print(
                f"{case:10} {(folder / case).stat().st_size / 1e6:4.0f} MB   first {first}   again {again}", flush=True
            )
        (folder / case).unlink()


def train_on_many(counts: list[int], folder: Path) -> None:
    """Each scene has 20,000 triangles and a texture of 1024 x 1024 pixels: 4.6 MB in memory."""
    files = [folder / f"{seed}.glb" for seed in range(max(counts))]
    for seed, file in enumerate(files):
        mesh = mesh_of(generate(seed).triangles, 20_000)
        mesh.visual = trimesh.visual.TextureVisuals(mesh.vertices[:, ::2], image=Image.new("RGB", (1024, 1024), seed))
        mesh.export(file)
    for count in counts:
        options = ["--steps", "100000", "--actors", "1", "--validation.episodes", "0", "--scenes", *files[:count]]
        run = psutil.Popen([*NAVOL, "train", "--out", folder / f"run{count}", *options], stdout=subprocess.DEVNULL)
        peaks: dict[str, float] = defaultdict(float)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                actors = [child for child in run.children(recursive=True) if "Rollout" in "".join(child.cmdline()[:1])]
                for role, process in [("supervisor", run), *(("actor", actor) for actor in actors)]:
                    peaks[role] = max(peaks[role], process.memory_info().rss / 1e9)
            time.sleep(0.5)
        assert run.returncode == 0
        print(f"{count:4} scenes:", *(f"{role} {peak:.2f} GB" for role, peak in peaks.items()), flush=True)


task, *arguments = sys.argv[1:] or ["open"]
with tempfile.TemporaryDirectory() as scratch:
    os.environ["XDG_CACHE_HOME"] = scratch
    if task == "write":
        write(Path(arguments[0]))
    elif task == "many":
        train_on_many([int(count) for count in arguments] or [20, 500], Path(scratch))
    else:
        open_each(arguments or list(CASES), Path(scratch))
