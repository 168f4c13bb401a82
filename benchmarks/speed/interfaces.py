"""Each feature through each interface that it has, at its usual size and at ten times that."""

import hashlib
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import trimesh
from figures import NAVOL, command, duration, row, seconds

from navol import Camera, Horizon, Navigator, Observation, Robot, Rollout, Sensors
from navol.actors.agents import Agent
from navol.actors.drivers import ExpertDriver
from navol.evaluation.driving import Drive
from navol.evaluation.suites import draw
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.versions import PRETRAINED
from navol.robot.drive_log import COLUMNS
from navol.runtime.driver import PolicyDriver
from navol.runtime.engines import load_engine
from navol.runtime.pipeline import Pipeline
from navol.runtime.readings import example_readings
from navol.scenes.floor import Floor
from navol.scenes.readers.files import read_scene
from navol.services.http import wire
from navol.services.http.client import HttpDriver
from navol.services.rpc.client import PolicyClient
from navol.sim.motion import Motion
from navol.sim.simulator import Randomization

ROBOT = Robot()


def decisions(floor: Floor) -> None:
    senses = {"depth": ROBOT, "depth and colour": ROBOT, "colour": Robot(camera=Camera(depth=False))}
    for width, height in ((160, 120), (640, 480), (2048, 1536)):
        _, steps = _recording(floor, Sensors(width, height, depth=True, colour=True), 1, 150 if width < 1000 else 25)
        for sense, robot in senses.items():
            navigator, times = Navigator.load("pretrained", robot=robot), []
            for seen in steps:
                depth = (1000 * seen.depth[0]).astype(np.uint16) if "depth" in sense else None
                rgb = seen.rgb[0] if "colour" in sense else None
                if seen.first[0]:
                    navigator.reset()
                times.append(timeit.timeit(partial(navigator.step, depth, seen.goal[0], seen.pose[0], rgb), number=1))
            note = f"the slowest took {max(times) * 1e3:.1f} ms"
            row(f"`Navigator.step`, {sense} of {width} x {height}", np.mean(times), "the target", 0.01, note)

    with _serving("pretrained", "--http-port", 0) as lines:
        url = [next(lines) for _ in range(2)][1]
        for count in (1, 10):
            rollout, steps = _recording(floor, Sensors(640, 480, depth=True, colour=True), count, 12)
            drivers = HttpDriver(url, rollout), PolicyDriver(load_engine(Checkpoint.load(PRETRAINED)), count, 0)
            remote, local, codecs = (_mean_seconds(call, steps) for call in (*(d.plan for d in drivers), _pictures))
            what = f"a step over HTTP, {count} x 640 x 480, client included"
            row(what, remote, "in Python", local, f"the protocol's JPEG and PNG take {duration(codecs)}")


def exporting(folder: Path) -> None:
    idle = _importing_torch()
    for suffix in ("safetensors", "onnx"):
        took = command("export", "pretrained", "--out", folder / f"policy.{suffix}")
        row(f"`navol export` to {suffix}", took, "importing torch", idle)
    ours, peer = (_network_seconds(engine) for engine in ("onnx", "torch"))
    row("the network in onnxruntime, for one robot", ours, "torch", peer)


def _network_seconds(name: str) -> float:
    engine = load_engine(Checkpoint.load(PRETRAINED), name)
    seen = Pipeline.for_model(engine.model, 1).observe(example_readings(ROBOT, engine.model.sensors, 1))
    inputs = engine.model.new_memory(1).update(seen)
    return seconds(partial(engine.propose, inputs, engine.new_state(1, 0), np.ones(1, bool)), 50)


def fetching(folder: Path) -> None:
    took, bare = (seconds(partial(subprocess.run, c, capture_output=True), 3) for c in ([*NAVOL, "--help"], _PYTHON))
    row("`navol --help`", took, "the target", 0.5, f"Python alone takes {bare * 1e3:.0f} ms")
    for width in (256, 1024):
        source, out = folder / "served", folder / "fetched"
        source.write_bytes(Checkpoint.untrained(Description("compact", {"width": width}, ROBOT), 0).to_bytes())
        size = f"{source.stat().st_size / 1e6:.0f} MB"
        copying = seconds(lambda: hashlib.sha256(shutil.copy(source, out).read_bytes()))  # noqa: B023
        with _serving(source) as lines, closing(PolicyClient(address := next(lines))) as client:
            ours = seconds(lambda: (out.unlink(), client.fetch(out)))  # noqa: B023
            row(f"a policy of {size} over gRPC", ours, "copying and hashing it", copying)
            out.unlink()
            row(f"`navol fetch`, {size}", command("fetch", address, "--out", out), "in Python", ours)
            if width == 256:
                row("`navol status`", command("status", address), "in Python", seconds(client.status))


def buildings(floor: Floor, folder: Path) -> None:
    """Reading, scoring and comparing. Each file is new to the cache."""
    corners = floor.scene.triangles.reshape(-1, 3)[:, [0, 2, 1]] * [1, 1, -1]
    mesh = trimesh.Trimesh(corners, np.arange(len(corners)).reshape(-1, 3), process=False)
    for name, shape in {"house": mesh, "fine": mesh.subdivide().subdivide()}.items():
        shape.export(path := folder / f"{name}.glb")
        loading = [sys.executable, "-c", "import sys, trimesh; trimesh.load_mesh(sys.argv[1])", path]
        peer = timeit.timeit(partial(subprocess.run, loading), number=1)
        row(
            f"`navol scene`, {len(shape.faces):,} triangles", command("scene", path), "just loading it in trimesh", peer
        )

    house, agent = folder / "house.glb", Agent.of(Checkpoint.load(PRETRAINED))
    read = Floor(read_scene(house), ROBOT.footprint)
    for count in (25, 250):
        out = folder / f"scores{count}"
        took = command("evaluate", "pretrained", "--scenes", house, "--count", count, "--out", out)
        local = timeit.timeit(lambda: Drive(agent, draw(read, count, 0), ROBOT).outcomes(), number=1)  # noqa: B023
        row(f"`navol evaluate --out`, {count} episodes", took, "driving them on one core, with no report", local)
        row(f"`navol compare`, {count} episodes", command("compare", f"a={out}", f"b={out}"), "that evaluation", took)


def identifying(floor: Floor, folder: Path) -> None:
    rng = np.random.default_rng(0)
    for minutes in (3, 30):
        motion, commands = Motion(ROBOT, 1), rng.uniform((0, -2), (1, 2), (20 * minutes, 2)).repeat(15, axis=0)
        motion.reset(0, floor, (0, 0, 0), Randomization())
        velocities = np.concatenate([motion.advance(sent[None], collide=False)[0][:, 0] for sent in commands])
        table = np.column_stack([np.arange(len(velocities)) / 30, commands.repeat(ROBOT.substeps, axis=0), velocities])
        np.savetxt(log := folder / "drive.csv", table, "%.4f", ",", header=",".join(COLUMNS), comments="")
        took = command("identify", log, "--out", folder / f"robot{minutes}.yaml")
        row(f"`navol identify`, a log of {minutes} minutes", took, "driving it", 60 * minutes)


def environments() -> None:
    def step_seconds(count: int, mode: str) -> float:
        robots = gymnasium.make_vec("navol.gym:PointGoal-v0", count, mode)
        robots.reset(seed=0)
        return seconds(lambda: robots.step(robots.action_space.sample())) / count

    peer = step_seconds(4, "sync")
    for count in (64, 640):
        ours = step_seconds(count, "vector_entry_point")
        row(f"a Gymnasium step, for each of {count} robots", ours, "`SyncVectorEnv` of single ones", peer)


_PYTHON = [sys.executable, "-c", ""]


def _importing_torch() -> float:
    return timeit.timeit(partial(subprocess.run, [sys.executable, "-c", "import torch"]), number=1)


def _recording(floor: Floor, sensors: Sensors, count: int, steps: int) -> tuple[Rollout, list[Observation]]:
    """What robots see while the expert drives them."""
    rollout, seen = Rollout(iter(draw(floor, 10 * count, 3)), ROBOT, sensors, Horizon(), count), []
    expert = ExpertDriver(rollout)
    for _ in range(steps):
        seen.append(rollout.observe())
        rollout.advance(expert.plan(seen[-1]))
    return rollout, seen


def _pictures(seen: Observation) -> None:
    wire.encode_colour(seen.rgb)
    wire.decode_depth(wire.encode_depth(seen.depth), len(seen.depth))


def _mean_seconds(plan: Callable[[Observation], object], steps: list[Observation]) -> float:
    plan(steps[0])
    began = time.perf_counter()
    for seen in steps[1:]:
        plan(seen)
    return (time.perf_counter() - began) / (len(steps) - 1)


@contextmanager
def _serving(*arguments: object) -> Iterator[Iterator[str]]:
    """Yields the addresses that it prints."""
    line = [*NAVOL, "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield (printed.split()[-1] for printed in server.stdout)
        finally:
            server.terminate()
