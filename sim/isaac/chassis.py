"""A differential-drive robot as a USD file, sized by the robot's settings.

The response in the settings defines how the robot moves, so the chassis is built to add little dynamics of its own: its
mass is at floor level, and it is hard to tip.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics

from navol.arrays import Floats
from navol.robot.settings import Robot
from navol.sim.isaac.stage import cached_usd, make_solid

_MASS, _WHEEL_MASS = 10.0, 0.5
_CASTER_LIFT = 0.0005
"""Metres between the casters and the floor, which leaves the weight on the wheels."""


@dataclass(frozen=True)
class Chassis:
    """The physical model of a robot. Its origin is on the floor, under the middle of the axle."""

    robot: Robot

    @property
    def wheel_radius(self) -> float:
        footprint = self.robot.footprint
        return 0.3 * min(footprint.half_length, footprint.half_width, footprint.height)

    @property
    def half_track(self) -> float:
        return 0.65 * self.robot.footprint.half_width

    def motor(self, dt: float) -> dict[str, float]:
        """Return the actuator settings of a velocity servo that gets most of its speed in one physics step of `dt`.

        The rotor's inertia is larger than the robot's. A stiff servo on a light wheel would make the robot jerk, and
        turn too fast.
        """
        rotor = 2 * _MASS * self.wheel_radius**2
        return {"armature": rotor, "stiffness": 0.0, "damping": rotor / dt, "joint_effort_limit": 1e6}

    def wheel_speeds(self, velocities: Floats) -> Floats:
        """Return the left and right wheel speeds (..., 2), in rad/s, for velocities (..., 2) in m/s and rad/s."""
        return velocities @ np.array([[1, 1], [-self.half_track, self.half_track]]) / self.wheel_radius

    def usd(self) -> Path:
        return cached_usd(repr(self.robot.footprint).encode(), self._author)

    def _author(self, stage: Usd.Stage, folder: Path) -> None:
        footprint, wheel = self.robot.footprint, self.wheel_radius
        yaw_inertia = _MASS * self.half_track**2 / 2
        tipping_inertia = 200 * _MASS * max(footprint.height, footprint.radius) ** 2
        base = _body(stage, "base", (0, 0, 0), _MASS, (tipping_inertia, tipping_inertia, yaw_inertia))
        UsdPhysics.ArticulationRootAPI.Apply(base)
        hull = (UsdGeom.Cube if footprint.length else UsdGeom.Cylinder).Define(stage, "/Root/base/hull")
        hull.AddTranslateOp().Set(Gf.Vec3d(0, 0, (footprint.height + footprint.step) / 2))
        # Unless told otherwise, both shapes reach from -1 to 1 along each axis.
        hull.AddScaleOp().Set(
            Gf.Vec3f(footprint.half_length, footprint.half_width, (footprint.height - footprint.step) / 2)
        )
        make_solid(hull, friction=1.0)
        for name, side in (("front", 1), ("back", -1)):
            centre = (side * 0.8 * footprint.half_length, 0.0, wheel / 2 + _CASTER_LIFT)
            _ball(stage, f"/Root/base/{name}_caster", centre, wheel / 2, friction=0)
        for name, side in (("left", 1), ("right", -1)):
            centre = (0.0, side * self.half_track, wheel)
            body = _body(stage, name, centre, _WHEEL_MASS, (0.4 * _WHEEL_MASS * wheel**2,) * 3)
            _ball(stage, f"/Root/{name}/{name}_tyre", (0, 0, 0), wheel, friction=1.0)
            axle = UsdPhysics.RevoluteJoint.Define(stage, f"/Root/{name}_wheel")
            axle.CreateBody0Rel().SetTargets([base.GetPath()])
            axle.CreateBody1Rel().SetTargets([body.GetPath()])
            axle.CreateLocalPos0Attr(Gf.Vec3f(*centre))
            axle.CreateAxisAttr(UsdPhysics.Tokens.y)
            UsdPhysics.DriveAPI.Apply(axle.GetPrim(), UsdPhysics.Tokens.angular).CreateDampingAttr(1.0)


def _body(stage: Usd.Stage, name: str, place: tuple[float, ...], mass: float, inertia: tuple[float, ...]) -> Usd.Prim:
    frame = UsdGeom.Xform.Define(stage, f"/Root/{name}")
    frame.AddTranslateOp().Set(Gf.Vec3d(*place))
    UsdPhysics.RigidBodyAPI.Apply(frame.GetPrim())
    weight = UsdPhysics.MassAPI.Apply(frame.GetPrim())
    weight.CreateMassAttr(mass)
    weight.CreateCenterOfMassAttr(Gf.Vec3f(0))
    weight.CreateDiagonalInertiaAttr(Gf.Vec3f(*inertia))
    weight.CreatePrincipalAxesAttr(Gf.Quatf(1))
    return frame.GetPrim()


def _ball(stage: Usd.Stage, path: str, centre: tuple[float, ...], radius: float, friction: float) -> None:
    ball = UsdGeom.Sphere.Define(stage, path)
    ball.CreateRadiusAttr(radius)
    ball.AddTranslateOp().Set(Gf.Vec3d(*centre))
    make_solid(ball, friction)
