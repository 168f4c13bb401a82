"""How Navigator arrives, gives up, and keeps clear of things, in a world that is not navol's."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest
from wall_world import DOOR, FLAT, INTRINSICS, block, drive, gap, walls

from navol import Camera, Navigator
from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.robot.settings import PRESETS, Robot
from navol.types import Footprint

CART = Robot(Footprint(length=1.0, width=0.6, height=0.9), camera=Camera(x=0.5))


@pytest.mark.parametrize("robot", [Robot(), Robot(delay=0.3), PRESETS["jackal"], CART])
@pytest.mark.parametrize("goal", [(2.5, 1.0, 2.5), (-0.2, 0.1, -1.0)])
def test_it_arrives_within_five_centimetres_with_a_heading(robot, goal):
    run = drive(block(-3, 6, -3, 3), robot, goal=goal, tolerance=0.05, delay=robot.delay, rate=1 / robot.period)
    assert run.arrived(within=20) and abs(run.speed) < 0.05
    assert abs(run.place - complex(*goal[:2])) <= 0.05 and abs(math.remainder(run.yaw - goal[2], math.tau)) <= 0.1


@pytest.mark.parametrize("robot", [Robot(), PRESETS["jackal"], Robot(delay=0.3)])
def test_it_slows_down_to_arrive_and_counts_down_the_metres(robot):
    run = drive(robot=robot, delay=robot.delay, rate=1 / robot.period)
    remaining = [decision.remaining for decision in run.decisions]
    assert run.arrived() and run.speed < 0.3 and 0.4 < remaining[-1] <= 0.5
    assert remaining[3] == pytest.approx(run.driven + 0.5, rel=0.15) and remaining[3] > abs(7.5 + 1j)


@pytest.mark.parametrize(("yaw", "near"), [(0, 0.2), (math.pi, 0.2), (math.pi / 2, 0.2), (0, 0.4)])
def test_it_does_not_arrive_through_a_wall(yaw, near):
    run = drive(robot=Robot(camera=Camera(near=near)), start=(3.76, 1, yaw), goal=(4.24, 1))
    assert run.arrived() and run.place.real > 4


def test_a_goal_on_the_face_of_a_cupboard_is_reached_from_in_front():
    run = drive([*block(-1, 7, -3, 3), *block(3, 3.6, -0.5, 0.5)], goal=(3.07, 0))
    assert run.arrived(within=8) and run.place.real < 3


def test_a_base_with_few_commands_comes_as_near_as_it_can():
    run = drive(block(-3, 6, -3, 3), PRESETS["around"], goal=(2.5, 1, 2), tolerance=0.05, rate=3)
    assert run.arrived(within=20) and abs(run.place - (2.5 + 1j)) < 0.2


@pytest.mark.parametrize("rate", [3, 5, 15, 30])
def test_without_stamps_it_notices_another_call_rate(rate):
    run = drive(rate=rate, change=lambda *_: {"time": None, "now": None})
    assert run.arrived(within=25) and ["times a second" in warning for warning in run.warnings] == [True] * (rate != 5)


@pytest.mark.parametrize("rate", [3, 10, 30])
def test_any_call_rate_works(rate):
    assert drive(rate=rate).arrived(within=16)


@pytest.mark.parametrize(("delay", "stated"), [(0.3, 0.3), (0.3, 0.2), (0.5, 0.5)])
def test_it_predicts_through_its_delay_and_does_not_weave(delay, stated):
    run = drive(block(-1, 16, -1, 1), Robot(delay=stated), (0, 0.4, 0.6), (14, 0), delay=delay)
    assert run.arrived(within=22) and np.std([decision.command[1] for decision in run.decisions[30:70]]) < 0.25


def test_with_no_way_it_says_so_and_stands_and_goes_on_when_a_door_opens():
    run = drive(lambda t: FLAT + DOOR * (t < 70), seconds=120)
    waiting = [decision for decision in run.decisions[:350] if decision.stopped == "unreachable"]
    assert len(waiting) > 120 and {(decision.command, decision.remaining) for decision in waiting} == {
        ((0, 0), math.inf)
    }
    assert run.arrived(within=105) and run.driven < 35


def test_a_goal_that_creeps_is_still_given_up():
    def creeping(given, run):
        way = (12 + 8j * math.sin(run.seconds / 8) - run.place) * np.exp(-1j * run.yaw)
        return {"goal": (way.real, way.imag)}

    assert "unreachable" in drive(block(-1, 1, -1, 1), change=creeping, seconds=16).stops


def test_a_new_goal_ends_the_wait_at_once():
    def give_up(given, run):
        if "unreachable" in run.stops:
            way = (2j - run.place) * np.exp(-1j * run.yaw)
            return {"goal": (way.real, way.imag)}

    run = drive(FLAT + DOOR, change=give_up, seconds=60)
    assert run.arrived() and run.stops.count("unreachable") == 1 and abs(run.place - 2j) <= 0.5


@pytest.mark.parametrize("robot", [Robot(), CART, PRESETS["jackal"]])
def test_it_does_not_ram_what_blocks_a_corridor(robot):
    half = 0.5 + robot.footprint.half_width * 1.8
    run = drive(
        [*block(-1.5, 12, -half, half), *block(4, 4.4, -0.5, 0.5)],
        robot,
        goal=(10, 0),
        seconds=60,
        rate=1 / robot.period,
    )
    assert "unreachable" in run.stops and not run.contacts


@pytest.mark.parametrize(
    "felt", [{}, {"change": lambda _, run: {"bumped": run.touching}, "slip": 1.0}], ids=["stall", "bumper"]
)
def test_glass_is_touched_a_few_times_at_most_and_then_driven_round(felt):
    run = drive(block(-1, 7, -3, 3), goal=(5.5, 0), glass=walls((3, -3), (3, 1.6)), seconds=100, **felt)
    assert run.stops[-1] == "arrived" and 1 <= run.contacts <= 4


def test_wheels_that_slip_against_glass_are_noticed_with_no_bumper():
    def noisy(given, run):
        return {"depth": given["depth"] + np.random.default_rng(len(run.decisions)).normal(0, 0.003, (72, 128))}

    run = drive(block(-1, 7, -3, 3), goal=(5.5, 0), glass=walls((3, -3), (3, 1.6)), slip=1.0, change=noisy, seconds=100)
    assert run.stops[-1] == "arrived" and 1 <= run.contacts <= 4


def test_a_base_whose_motors_were_off_for_a_while_still_arrives():
    navigator = Navigator.load("pretrained", intrinsics=INTRINSICS)
    rng = np.random.default_rng(0)

    def unstamped(given, run):
        return {"time": None, "now": None, "depth": given["depth"] + rng.normal(0, 0.002, (72, 128))}

    assert drive(seconds=8, delay=99, navigator=navigator, change=unstamped).driven == 0
    assert drive(navigator=navigator, change=unstamped).arrived()


@pytest.mark.parametrize("reverse", [0.0, 0.2])
def test_a_long_body_backs_out_of_a_dead_end_only_if_its_file_lets_it(reverse):
    alley = [
        *block(-3, 9, -2, 2),
        *walls((1.5, 2), (1.5, 0.55), (5, 0.55)),
        *walls((1.5, -2), (1.5, -0.55), (5, -0.55)),
    ]

    def shut_and_call_back(_, run):
        """The goal keeps just ahead until the robot is deep in the alley."""
        if run.place.real > 2.6 and len(alley) == 8:
            alley.extend(walls((4.5, -0.55), (4.5, 0.55)))
        way = (-1.5 - run.place) * np.exp(-1j * run.yaw)
        return {"goal": (way.real, way.imag)} if len(alley) > 8 else {"goal": (2.5, 0)}

    run = drive(alley, replace(CART, max_reverse_speed=reverse), goal=(7, 0), seconds=70, change=shut_and_call_back)
    assert len(alley) > 8 and not run.contacts and min(decision.command[0] for decision in run.decisions) == -reverse
    assert (run.arrived() and run.reversed > 1) if reverse else "unreachable" in run.stops


def test_it_does_not_reverse_over_floor_that_it_has_never_seen():
    pocket = walls((-3, 0.42), (0.75, 0.42), (0.75, -0.42), (-3, -0.42))
    run = drive([*pocket, *block(-5, 5, -4, 4)], replace(CART, max_reverse_speed=0.2), goal=(3, 0), seconds=30)
    assert run.reversed < 0.1


@pytest.mark.parametrize(
    ("robot", "seed"), list(itertools.product([Robot(delay=0.2), PRESETS["around"], PRESETS["jackal"]], [0, 1]))
)
def test_no_network_can_overrule_the_safety_filter(robot, seed):
    """Its network always asks for full speed towards the goal, which lies behind a wall."""
    policy = Checkpoint.untrained(Description("compact", {"route": False, "width": 8, "head_width": 8}, robot), 0)
    scene, straight = block(-2, 4, -3, 3), 0.2 * np.arange(1, 13)[:, None] * [1.0, 0.0]

    def rammed(robot):
        navigator = Navigator(policy.adapted(robot), intrinsics=INTRINSICS, engine="torch")
        navigator._engine.propose = lambda *_: (straight[None, None], np.zeros((1, 1)))
        return drive(
            scene, robot, (0, 0, 0.5 * seed), (9, 0), 10, delay=robot.delay, rate=1 / robot.period, navigator=navigator
        )

    run = rammed(robot)
    assert not run.contacts and 0 < gap(scene, robot.footprint, run.place, run.yaw) < 0.4
    assert rammed(replace(robot, safety_filter=False)).contacts


def test_the_safety_filter_looks_as_far_as_an_old_frame_and_a_long_delay_need():
    robot, scene = replace(PRESETS["jackal"], delay=0.5), block(-30, 2.9, -9, 9)
    policy = Checkpoint.untrained(Description("compact", {"route": False, "width": 8, "head_width": 8}, robot), 0)
    navigator = Navigator(policy, engine="torch")
    navigator._engine.propose = lambda *_: (0.2 * np.arange(1, 13)[None, None, :, None] * [1.0, 0], np.zeros((1, 1)))
    earlier = []

    def late(given, run):
        earlier.append(given.copy())
        return earlier[max(len(earlier) - 2, 0)] | {"now": given["now"]}

    run = drive(scene, robot, (-6, 0, 0), (20, 0), 12, delay=0.5, rate=3, navigator=navigator, change=late)
    assert not run.contacts and run.place.real > 2


@pytest.mark.parametrize("odometry", [{}, {"pose": None}])
def test_it_does_not_push_on_while_its_bumper_is_pressed(odometry):
    run = drive(change=lambda _, run: {"bumped": run.seconds > 1} | odometry, seconds=4)
    assert run.driven < 1.3 and max(decision.command[0] for decision in run.decisions[6:]) <= 0.1


def test_looking_again_does_not_forget_what_is_too_low_to_see_from_here():
    scene = [*block(-1.5, 9, -0.8, 0.8), *block(3, 3.1, -0.8, 0.8, top=0.1)]
    run = drive(scene, Robot(camera=Camera(height=0.75)), goal=(7, 0), seconds=70)
    assert "unreachable" in run.stops and not run.contacts
