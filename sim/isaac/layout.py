"""The Isaac Lab configuration of a world: its buildings, robots and cameras. Import it after `launch`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import isaaclab.sim as sim_utils
import numpy as np
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveSceneCfg
from isaaclab.sensors import CameraCfg, ContactSensorCfg

from navol.arrays import Floats
from navol.robot.camera import Camera
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.isaac.building import building_usd
from navol.sim.isaac.chassis import Chassis
from navol.sim.isaac.launch import physics_config, renderer_config
from navol.sim.isaac.settings import IsaacSettings
from navol.types import Sensors

DEPTH = "distance_to_image_plane"
_SIGHT = 60.0
"""The colour camera's range in metres, unless depth reaches further. It is also the gap between buildings."""
_SMALL = 160
_SKY = (0.67, 0.76, 0.88)


class View(NamedTuple):
    """One camera, which every robot has."""

    camera: Camera
    sensors: Sensors
    intrinsics: Floats

    @property
    def rays(self) -> int:
        """Along each side of a pixel. Warp filters no textures, so with one a small frame would flicker."""
        return 3 if self.sensors.colour and self.sensors.width <= _SMALL else 1


class Layout:
    """Buildings side by side, and robots that share them but neither see nor touch each other."""

    def __init__(
        self,
        floors: Sequence[Floor],
        robot: Robot,
        views: dict[str, View],
        count: int,
        settings: IsaacSettings,
        device: str,
    ) -> None:
        self.chassis, self.views = Chassis(robot), views
        self.repeats = math.ceil(settings.physics_rate * robot.period / robot.substeps - 1e-3)
        """Physics steps in each of the robot's substeps."""
        dt, physics = robot.period / robot.substeps / self.repeats, physics_config(settings, device)
        self.sim = sim_utils.SimulationCfg(device=device, dt=dt, physics=physics, save_logs_to_file=False)
        sight = max([_SIGHT, *(2 * view.camera.far for view in views.values())])
        self.offsets = dict(zip(floors, _spread(floors, sight), strict=True))
        """For each floor, the translation (3,) from its scene's frame to the world frame."""

        scene = self.scene = InteractiveSceneCfg(num_envs=count, env_spacing=0.0)
        for number, (floor, offset) in enumerate(self.offsets.items()):
            building = AssetBaseCfg(
                prim_path=f"/World/building_{number}",
                spawn=sim_utils.UsdFileCfg(usd_path=str(building_usd(floor))),
                init_state=AssetBaseCfg.InitialStateCfg(pos=tuple(offset.tolist())),
                collision_group=-1,
            )
            setattr(scene, f"building_{number}", building)
        scene.robot = self._robot_config(settings)
        scene.bumper = ContactSensorCfg(prim_path="{ENV_REGEX_NS}/Robot/base")
        for name, view in views.items():
            setattr(scene, name, _camera_config(name, view, settings, sight))
        if settings.renderer == "rtx":  # Warp has a light of its own.
            scene.sky = AssetBaseCfg(prim_path="/World/sky", spawn=sim_utils.DomeLightCfg(intensity=1000.0))
            scene.lamp = AssetBaseCfg(
                prim_path="{ENV_REGEX_NS}/Robot/base/lamp",
                spawn=sim_utils.SphereLightCfg(intensity=30_000.0, radius=0.05),
                init_state=AssetBaseCfg.InitialStateCfg(pos=(-0.1, 0.0, robot.footprint.height - 0.06)),
            )

    def _robot_config(self, settings: IsaacSettings) -> Any:
        chassis = self.chassis
        motors = ImplicitActuatorCfg(joint_names_expr=[".*_wheel"], **chassis.motor(self.sim.dt))
        return ArticulationCfg(
            prim_path="{ENV_REGEX_NS}/Robot",
            spawn=sim_utils.UsdFileCfg(
                usd_path=str(chassis.usd()), activate_contact_sensors=settings.physics == "physx"
            ),
            init_state=ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, -_SIGHT)),
            actuators={"wheels": motors},
        )


def _camera_config(name: str, view: View, settings: IsaacSettings, sight: float) -> Any:
    sensors, (fx, fy, cx, cy) = view.sensors, (view.rays * view.intrinsics).tolist()
    width, height = view.rays * sensors.width, view.rays * sensors.height
    # A plain pinhole camera would have square pixels.
    lens = sim_utils.OpenCvPinholeDistortionCfg(fx=fx, fy=fy, cx=cx, cy=cy, image_size=(width, height))
    return CameraCfg(
        prim_path=f"{{ENV_REGEX_NS}}/{name}",
        width=width,
        height=height,
        data_types=[DEPTH] + ["rgb"] * sensors.colour,
        spawn=sim_utils.PinholeCameraCfg(distortion=lens, clipping_range=(0.01, sight)),
        background_color=_SKY,
        renderer_cfg=renderer_config(settings),
    )


def _spread(floors: Sequence[Floor], gap: float) -> Floats:
    """Return offsets (F, 3) that put floors at height 0 on a grid around the origin, where float32 is most precise."""
    corners = [floor.scene.triangles[:, :, :2].reshape(-1, 2) for floor in floors]
    low, high = np.array([c.min(0) for c in corners], float), np.array([c.max(0) for c in corners], float)
    side = math.isqrt(len(floors) - 1) + 1
    places = (np.column_stack(divmod(np.arange(len(floors)), side)) - (side - 1) / 2) * ((high - low).max(0) + gap)
    return np.column_stack([places - (low + high) / 2, [-floor.scene.floor_z for floor in floors]])
