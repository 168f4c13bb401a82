from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import box, floor_of

from navol.actors.conditions import EXACT, Conditions
from navol.actors.curriculum import training_episodes
from navol.actors.rollout import Rollout
from navol.evaluation.suites import draw
from navol.planner.cost_field import geodesics
from navol.planner.episodes import Episode
from navol.robot.camera import MountRange
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.types import Footprint, Horizon, Plan, Sensors

FLOOR = floor_of(box(4.1, 0, 0.2, 9))
OFF = Conditions(**{field.name: 0 for field in fields(Conditions)} | {"share": 1})
PARTS = ("depth", "rgb", "intrinsics", "goal", "pose", "velocity")


def observe(conditions, steps, count=200):
    episodes = [Episode(FLOOR, (0, 0, 0), (3.5, 0.0), 3.5)] * count
    rollout = Rollout(iter(episodes), Robot(), Sensors(40, 8, True, True), Horizon(), count, conditions=conditions)
    for _ in range(steps):
        rollout.advance(Plan.of(np.tile(0.2 * np.arange(1, 13)[:, None] * [1, 0], (count, 1, 1))))
    return rollout.observe()


@pytest.mark.parametrize(
    ("name", "steps", "changed"),
    [
        ("field_of_view", 0, {"depth", "rgb", "intrinsics"}),
        ("dynamics", 2, {"depth", "rgb", "goal", "pose", "velocity"}),
        ("command_delay", 2, {"depth", "rgb", "goal", "pose", "velocity"}),
        ("depth_noise", 2, {"depth"}),
        ("depth_holes", 2, {"depth"}),
        ("odometry_drift", 2, {"pose", "velocity"}),
        ("goal_error", 2, {"goal"}),
        ("lighting", 2, {"rgb"}),
        ("no_odometry", 2, {"pose", "velocity"}),
    ],
)
def test_each_setting_changes_what_it_names_and_nothing_else(name, steps, changed):
    exact, disturbed = observe(EXACT, steps), observe(replace(OFF, **{name: getattr(Conditions(), name)}), steps)
    assert {part for part in PARTS if not np.allclose(getattr(exact, part), getattr(disturbed, part))} == changed


def test_the_levels_are_the_documented_ones_in_their_share_of_episodes():
    exact = observe(EXACT, 10)
    seen = observe(replace(OFF, depth_noise=0.004, depth_holes=0.05, odometry_drift=0.02, goal_error=0.1), 10)
    wall, measured = exact.depth[0, 3, 0], seen.depth[:, :4]
    assert (measured == 0).mean() == pytest.approx(0.05, abs=0.01)
    assert measured[measured > 0].std() == pytest.approx(0.004 * wall**2, rel=0.05)
    assert (seen.goal - exact.goal).std() == pytest.approx(0.1, rel=0.15)
    assert (seen.pose[:, 0] / exact.pose[:, 0]).std() == pytest.approx(0.02, rel=0.15)
    half = observe(replace(OFF, share=0.5, goal_error=0.1), 0)
    assert (half.goal == (3.5, 0)).all(1).mean() == pytest.approx(0.5, abs=0.12)


@settings(max_examples=6)
@given(st.integers(0, 2**32))
def test_added_obstacles_cut_no_route_and_materials_move_no_surface(seed):
    floor, rng = Floor(generate(seed), Footprint()), np.random.default_rng(seed)
    episodes = draw(floor, 5, seed)
    cluttered = replace(OFF, obstacles=30).vary(floor, rng, [p for e in episodes for p in (e.start[:2], e.goal)])
    assert len(cluttered.scene.triangles) > len(floor.scene.triangles)
    assert all(geodesics(cluttered, e.goal, [e.start[:2]])[0] < e.geodesic + 1.5 for e in episodes)
    restyled = replace(OFF, materials=0.5).vary(floor, rng).scene
    assert restyled.triangles is floor.scene.triangles and (restyled.colours != floor.scene.colours).mean() > 0.9


def test_training_in_a_given_scene_sees_it_bare_and_with_ever_other_obstacles():
    scene = generate(3)
    supply = training_episodes([scene], Robot(), MountRange(), np.random.default_rng(0), conditions=Conditions())
    digests = {next(supply).floor.scene.digest for _ in range(160)}
    assert scene.digest in digests and len(digests) >= 3
