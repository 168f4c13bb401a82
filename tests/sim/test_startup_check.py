import numpy as np
import pytest

from navol.errors import NavolError
from navol.robot.camera import Camera
from navol.robot.settings import PRESETS, Robot
from navol.sim.embedded import EmbeddedSimulator
from navol.sim.startup_check import check_simulator
from navol.types import Footprint, Sensors


class Blind(EmbeddedSimulator):
    def observe(self, wanted):
        return super().observe(~wanted)


class Colourless(EmbeddedSimulator):
    def observe(self, wanted):
        frames = super().observe(wanted)
        return frames._replace(rgb=0 * frames.rgb)


class Stale(EmbeddedSimulator):
    first = None

    def observe(self, wanted):
        self.first = self.first or super().observe(wanted)
        return self.first


class Ghost(EmbeddedSimulator):
    def step(self, commands):
        self.poses[:, 0] += 0.2 * commands[:, 0]
        return np.zeros(len(commands), bool)


class Sinking(EmbeddedSimulator):
    def step(self, commands):
        self._floor_heights -= 0.02
        return super().step(commands)


class Numb(EmbeddedSimulator):
    def step(self, commands):
        return super().step(commands) & False


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (Blind, "depth frames are blank"),
        (Colourless, "colour frames are blank"),
        (Stale, "does not follow a reset"),
        (Ghost, "passes through a wall"),
        (Sinking, "does not stay on the floor"),
        (Numb, "with no contact"),
    ],
)
def test_each_fault_is_named(kind, fault):
    with pytest.raises(NavolError, match=fault):
        check_simulator(kind, Robot(), Sensors(colour=True), "it")


@pytest.mark.parametrize(
    "robot",
    [
        Robot(Footprint(2, 5, 0.5), max_speed=3, period=1),
        Robot(Footprint(0.1, 0.07), max_speed=0.02, period=0.05, camera=Camera(pitch=60, near=3, far=4)),
    ],
)
def test_a_sound_simulator_passes_with_any_robot(robot):
    built = []
    check_simulator(lambda *given: built.append(EmbeddedSimulator(*given)) or built[0], robot, Sensors(), "it")
    assert built[0].poses[0, 0] == pytest.approx(-robot.footprint.radius, abs=0.05)


class ForwardOnly(EmbeddedSimulator):
    def step(self, commands):
        return super().step(commands.clip(0))


class WithoutLidar(EmbeddedSimulator):
    def observe(self, wanted):
        return super().observe(wanted)._replace(others=())


class WithCamera(EmbeddedSimulator):
    def observe(self, wanted):
        return super().observe(wanted)._replace(depth=np.ones((2, 16, 16)))


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        (Blind, "depth frames are wrong"),
        (Stale, "does not follow a reset"),
        (ForwardOnly, "does not reverse"),
        (WithoutLidar, "does not draw the lidar"),
        (WithCamera, "has no camera"),
    ],
)
def test_a_robot_with_no_camera_is_checked_by_its_lidar(kind, fault):
    check_simulator(EmbeddedSimulator, PRESETS["jackal"], Sensors(colour=True), "it")
    with pytest.raises(NavolError, match=fault):
        check_simulator(kind, PRESETS["jackal"], Sensors(colour=True), "it")
