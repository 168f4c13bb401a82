"""Glass, light and textures in the embedded simulator."""

from dataclasses import replace

import numpy as np
import pytest
from support import box, room

from navol.evaluation.evaluation import CONDITIONS, under_conditions
from navol.evaluation.suites import draw
from navol.robot.settings import PRESETS, Robot
from navol.scenes.floor import Floor
from navol.scenes.generator.buildings import generate
from navol.scenes.generator.decoration import decorated
from navol.scenes.scene import GLASS
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.lighting import Lighting
from navol.sim.simulator import Randomization
from navol.types import Footprint, Sensors

WALL = box(3, 0, 0.1, 9)


def looking_at(scene, robot=PRESETS["standard"], **lighting):
    simulator = EmbeddedSimulator(robot, Sensors(32, 16, True, True, lidar=True, colour_size=(64, 48)), 1)
    simulator.reset(
        0, Floor(scene, robot.footprint), (0, 0, 0), robot.mount, Randomization(lighting=Lighting(**lighting))
    )
    return simulator, simulator.observe(np.ones(1, bool))


def test_glass_stops_a_robot_tints_its_colour_and_is_unseen_by_depth_and_lidar():
    pane, robot = box(1, 0, 0.01, 1)._replace(finish=GLASS), PRESETS["turtlebot4"]
    (_, clear), (simulator, glazed) = (looking_at(room(WALL, *more), robot) for more in ([], [pane]))
    for without, through in zip((clear.depth, *clear.others), (glazed.depth, *glazed.others), strict=True):
        assert (without == through).all()
    change = np.abs(clear.rgb.astype(int) - glazed.rgb)[0].max(2)
    assert 0 < change[:30, 24:40].mean() < 30 and not change[:, :5].any()
    assert any(simulator.step(np.array([[0.3, 0.0]]))[0] for _ in range(30)) and simulator.poses[0, 0] < 0.85


def test_the_floor_darkens_where_a_thing_stands_on_it():
    (_, shaded), (_, flat) = (looking_at(room(box(1.2, 0, 0.2, 9)), contact_shade=s) for s in (0.5, 0))
    ratio = (shaded.rgb[0, :, 32] / flat.rgb[0, :, 32]).mean(1)
    foot = 24 + round(0.45 / 1.1 * 24 / np.tan(np.radians(29)))
    assert ratio[foot] < 0.8 and ratio[-1] > 0.95 and ratio[10] == 1


def test_a_fine_pattern_far_away_is_its_mean_and_not_noise():
    scene = room(WALL)
    checks = np.repeat(255 * (np.indices((256, 256)).sum(0) % 2)[..., None], 3, 2).astype(np.uint8)
    scene = replace(scene, textures=(checks,), texture_of=0 * scene.texture_of, colours=0 * scene.colours + 255)
    wall = looking_at(scene, ambient=1.0)[1].rgb[0, 8:22, 10:54]
    assert np.abs(wall - 127.5).max() < 2


@pytest.mark.parametrize("seed", range(3))
def test_decoration_changes_the_looks_and_leaves_the_floor(seed):
    plain, rich = (Floor(make(seed), Footprint()) for make in (generate, decorated))
    assert np.abs(plain.distances.values - rich.distances.values).mean() < 0.005
    assert len(rich.scene.triangles) > len(plain.scene.triangles)
    assert decorated(seed).digest == rich.scene.digest


@pytest.mark.parametrize("seed", range(4))
def test_added_glass_lengthens_routes_and_cuts_none(seed):
    episodes = draw(Floor(generate(seed), Footprint()), 12, seed)
    glazed = under_conditions(episodes, CONDITIONS["glass"], Robot(), np.random.default_rng(seed))
    detours = np.array([after.geodesic - before.geodesic for before, after in zip(episodes, glazed, strict=True)])
    assert (glazed[0].floor.scene.texture_of == GLASS).any() and np.isfinite(detours).all() and detours.min() > -0.1


def test_drivers_with_and_without_colour_meet_the_same_obstacles_and_mounts():
    episodes, conditions = draw(Floor(generate(0), Footprint()), 2, 0), CONDITIONS["realistic"]
    one, other = (
        under_conditions(episodes * 2, conditions.seen_by(Sensors(colour=colour)), Robot(), np.random.default_rng(0))
        for colour in (False, True)
    )
    assert [(e.geodesic, e.mount) for e in one] == [(e.geodesic, e.mount) for e in other]
