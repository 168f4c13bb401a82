"""The CUDA planner against the CPU's: on a GPU if there is one, and otherwise in Numba's simulator."""

import math
import os
import subprocess
import sys
import threading
from importlib.metadata import distributions
from pathlib import Path

import numpy as np
import pytest
from numba import config
from support import box, floor_of
from terrains import moving_ai, terrain, travel_times

from navol.actors.backend import Backend
from navol.eikonal import cost_at, march
from navol.grid import Grid
from navol.planner import cuda_fields, cuda_grids
from navol.planner.cuda_grids import Arena
from navol.planner.episodes import Episode
from navol.types import Footprint, Horizon

SIMULATED = bool(config.ENABLE_CUDASIM)


def allocate_in_turn(monkeypatch):
    """The simulator makes a block's shared array without a lock, so two threads may each get one of their own."""
    from numba.cuda.simulator.kernelapi import FakeCUDAShared

    lock, allocate = threading.Lock(), FakeCUDAShared.array

    def array(*arguments):
        with lock:
            return allocate(*arguments)

    monkeypatch.setattr(FakeCUDAShared, "array", array)


@pytest.fixture(autouse=True)
def quick_simulator(monkeypatch):
    """Few threads that take short turns, and plain arrays in kernels, which the compiled per-cell functions need."""
    interval = sys.getswitchinterval()
    if SIMULATED:
        monkeypatch.setattr("numba.cuda.simulator.kernel.FakeWithinKernelCUDAArray", lambda array: array._ary)
        monkeypatch.setattr(cuda_grids, "THREADS", 3)
        allocate_in_turn(monkeypatch)
        monkeypatch.setattr(cuda_fields, "_WARP", 4)
        sys.setswitchinterval(5e-5)
    yield
    sys.setswitchinterval(interval)


def solve(grids, goals):
    arena = Arena(sum(grid.values.size for grid in grids))
    places = [arena.upload(grid) for grid in grids]
    arena.solve(places, np.array(goals))
    return [arena.download(place) for place in places]


def assert_like_the_cpu(field, slowness, goal):
    expected = march(slowness, *goal, math.inf, *goal).values
    assert np.isfinite(expected).sum() > 100
    np.testing.assert_allclose(field.values, expected, rtol=2e-3)


def test_fields_of_several_sizes_at_once_agree_with_the_cpu_and_scikit_fmm():
    switchbacks = np.ones((30, 41), np.float32)
    switchbacks[:-3, 3::6] = switchbacks[3:, 6::6] = np.inf
    grids, goals = [terrain(0), Grid(switchbacks, 5.0, -2.0, 0.1)], [(0.0, 0.0), (5.13, -1.86)]
    fields = solve(grids, goals)
    for field, grid, goal in zip(fields, grids, goals, strict=True):
        assert_like_the_cpu(field, grid, goal)
    expected = travel_times(grids[0])
    np.testing.assert_allclose(fields[0].values[expected > 15], expected[expected > 15], rtol=0.02)


@pytest.mark.parametrize("name", ["8room_000", "maze512-32-9"])
def test_lengths_match_the_moving_ai_benchmarks(data, name):
    slowness, routes = moving_ai(data, name)
    routes = routes[-1:] if SIMULATED else routes
    for field, (*start, goal_x, goal_y, listed) in zip(
        solve([slowness] * len(routes), routes[:, 2:4]), routes, strict=True
    ):
        assert 0.91 < cost_at(field, *start) / listed < 1.06
        assert_like_the_cpu(field, slowness, (goal_x, goal_y))


def test_labels_and_scores_equal_the_cpus_as_robots_change_floors(monkeypatch):
    rng = np.random.default_rng(0)
    floors = [
        floor_of(box(0, side, 0.1, 1.2, yaw=0.3), size=size) for side, size in ((0.5, 2.4), (-0.5, 2.8), (0, 3.0))
    ]
    planners = [Backend(gpu=gpu).new_planner(Footprint(), Horizon(), 5) for gpu in (False, True)]
    batches, solve_batch = [], Arena.solve
    monkeypatch.setattr(Arena, "solve", lambda *given: batches.append(len(given[1])) or solve_batch(*given))
    episodes = [Episode(floors[n // 3], (0, 0, 0), (0.8, 0.2 * (n % 3)), 1) for n in range(9)]
    for in_use, upcoming in (([0] * 5, [1]), ([1, 0, 1, 0, 0], [2]), ([2, 3, 4, 6, 8], [7]), ([2, 3, 4, 7, 8], [])):
        poses, paths = rng.uniform(-0.9, -0.3, (5, 3)), rng.normal(0, 0.15, (5, 3, 12, 2)).cumsum(2)
        for planner in planners:
            for slot, number in enumerate(in_use):
                planner.assign(slot, episodes[number].floor, episodes[number].goal)
            planner.expect([episodes[number] for number in upcoming])
        cpu, gpu = ([p.paths(poses), *p.judge(poses, paths), p.remaining] for p in planners)
        assert np.linalg.norm(cpu[0][:, -1], axis=1).min() > 0.5 and cpu[1].min() < 0 < cpu[1].max()
        for ours, theirs in zip(gpu, cpu, strict=True):
            np.testing.assert_allclose(ours, theirs, atol=5e-3)
    assert batches == [2, 6]


def test_a_robot_beyond_the_first_window_gets_a_wider_field():
    floor = floor_of(size=50)
    floor.clearance = floor.clearance._replace(values=floor.clearance.values[:, 495:505].copy(), y=-0.25)
    planner = Backend(gpu=True).new_planner(Footprint(), Horizon(), 1)
    planner.assign(0, floor, (3.0, 0.0))
    assert planner.paths(np.array([[-20.0, 0, 0]]))[0, -1] == pytest.approx([2.4, 0], abs=0.03)


@pytest.mark.skipif(not list(distributions(name="nvidia-nvvm")), reason="needs the extra `cuda`")
def test_nvidias_compiler_takes_every_kernel():
    script, environment = Path(__file__).with_name("compile_kernels.py"), os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    result = subprocess.run([sys.executable, script], capture_output=True, text=True, env=environment)
    assert result.returncode == 0 and len(result.stdout.splitlines()) == 4, result.stderr
