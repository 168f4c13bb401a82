"""`pretrained` among people, in a world where they are prisms and the base responds otherwise than it believes."""

from dataclasses import replace

import numpy as np
import pytest
from wall_world import FLAT, INTRINSICS, STANDARD, block, drive, walls

from navol import Navigator
from navol.frames import to_world
from navol.mapping.cells import CELL, SEEN
from navol.robot.lidar import Lidar
from navol.robot.safety import SafetyFilter
from navol.robot.settings import PRESETS

LIDAR = replace(STANDARD, lidar=Lidar(height=0.3, beams=360))
HALL = block(-2, 12, -7, 7)
ROOMS = [*block(-2, 8, -5, 5), *walls((3, -5), (3, -0.5)), *walls((3, 0.5), (3, 5))]


def person(place, radius=0.25):
    corners = place + radius * np.exp(1j * np.pi / 4 * np.arange(9))
    return walls(*zip(corners.real, corners.imag, strict=True), top=1.7)


def least_distance(robot, walk, **options):
    """Between the centres of the robot and of one walker, on the way across the hall."""
    distances = []

    def note(_, run):
        distances.append(abs(run.place - walk(run.seconds)))

    run = drive(lambda t: [*HALL, *person(walk(t))], robot, goal=(8, 0), change=note, **options)
    assert run.stops[-1] == "arrived" and run.seconds < 20
    return min(distances)


@pytest.mark.parametrize(
    ("robot", "walk", "options"),
    [
        (LIDAR, lambda t: complex(3, 5.2 - 1.3 * t), {}),
        (LIDAR, lambda t: complex(3, 5.2 - 1.3 * t), {"rate": 15}),
        (LIDAR, lambda t: complex(-1.9 + 1.5 * max(t - 2, 0), 0.1), {}),
        (STANDARD, lambda t: complex(9 - 1.2 * t, 0.05), {}),
        (STANDARD, lambda t: complex(4.5, 3 - 0.5 * t), {}),
    ],
    ids=["crosses", "crosses, at 15 Hz", "overtakes", "comes head-on", "strolls across"],
)
def test_it_keeps_clear_of_someone_whom_it_would_otherwise_meet(robot, walk, options):
    assert least_distance(robot, walk, **options) > 0.55


def into_the_door(until):
    def scene(t):
        return [*ROOMS, *person(complex(min(1.2 + t, 3) + max(t - until, 0), -0.8 * max(t - until - 1, 0)))]

    return scene


@pytest.mark.parametrize("robot", [STANDARD, LIDAR], ids=["camera", "lidar"])
def test_it_waits_for_someone_who_stands_in_the_door(robot):
    run = drive(into_the_door(14), robot, start=(-1, 0, 0), goal=(6, 1))
    assert run.arrived(within=24) and run.driven < 8.5 and set(run.stops[45:68]) == {"waiting"}
    assert 3 < run.decisions[60].remaining < 6


def test_it_looks_for_another_way_once_its_patience_is_over():
    run = drive(into_the_door(99), replace(LIDAR, patience=6), start=(-1, 0, 0), goal=(6, 1), seconds=30)
    assert "waiting" in run.stops[:40] and "waiting" not in run.stops[50:] and not run.contacts
    assert "unreachable" in run.stops or run.driven > 6


@pytest.mark.parametrize("robot", [STANDARD, LIDAR], ids=["camera", "lidar"])
def test_a_walker_is_tracked_and_leaves_no_trail(robot):
    navigator, place = Navigator.load("pretrained", robot=robot, intrinsics=INTRINSICS), lambda t: complex(5, t - 3)
    run = drive(lambda t: [*HALL, *person(place(t))], robot, goal=(8, 0), seconds=3.05, navigator=navigator)
    memory, pose = navigator._driver.map, np.array([[run.place.real, run.place.imag, run.yaw]])
    ((x, y, vx, vy, _, _),) = memory.people.forecasts[0]
    assert to_world(pose, np.array([[(x, y), (x + vx, y + vy)]]))[0] == pytest.approx(
        np.array([(5, 0), (5, 1)]), abs=0.2
    )
    points = np.argwhere(memory.occupancy.grids.states[0] >= SEEN) * CELL + memory.occupancy.origins[0]
    assert not (np.abs(points - (5, 0)) < (2, 4)).all(1).any()


def test_furniture_is_never_taken_for_a_person():
    legs = [wall for x in (1, 1.5, 2.5, 3) for y in (0.8, 1.3) for wall in person(complex(x, y), 0.04)]
    navigator, tracked = Navigator.load("pretrained", robot=LIDAR, intrinsics=INTRINSICS), []
    run = drive(
        [*FLAT, *legs],
        LIDAR,
        navigator=navigator,
        change=lambda *_: tracked.append(navigator._driver.map.people.forecasts.size),
    )
    assert run.arrived() and not any(tracked)


@pytest.mark.parametrize(("walker", "passes"), [((0.9, 1.2, 0, -1.5), False), ((0.9, 1.2, 0, 1.5), True)])
def test_the_safety_filter_allows_for_where_someone_is_going(walker, passes):
    state, command = np.array([[0, 0, 0, 0.8, 0, 0, 0, 0.0]]), np.array([[0.8, 0.0]])
    safe = SafetyFilter(STANDARD).filtered(command, state, np.zeros((1, 0, 2)), 0.2, np.array([[(*walker, 0.1, 0.1)]]))
    assert np.array_equal(safe, command) == passes


@pytest.mark.parametrize(("name", "passes"), [("go2", False), ("standard", True)])
def test_a_box_does_not_swing_a_corner_into_someone(name, passes):
    command, beside = np.array([[0.0, 1.0]]), np.array([[(0.1, 0.53, 0, 0, 0.1, 0.1)]])
    state = np.array([[0, 0, 0, 0, 1.0, 0, 0, 1.0]])
    safe = SafetyFilter(PRESETS[name]).filtered(command, state, np.zeros((1, 0, 2)), 0.2, beside)
    assert np.array_equal(safe, command) == passes
