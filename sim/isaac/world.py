"""A fixed set of buildings in Isaac Lab, with robots that may be put in any of them. Import it after `launch`."""

import math
from collections.abc import Sequence
from typing import Any

import isaaclab.sim as sim_utils
import numpy as np
import torch
from isaaclab.actuators import ImplicitActuatorCfg
from isaaclab.assets import ArticulationCfg, AssetBaseCfg
from isaaclab.scene import InteractiveScene, InteractiveSceneCfg
from isaaclab.sensors import CameraCfg, ContactSensorCfg
from scipy.spatial.transform import Rotation

from navol.arrays import Array, Bools, Floats
from navol.robot.settings import Robot
from navol.scenes.floor import Floor
from navol.sim.isaac.building import building_usd
from navol.sim.isaac.chassis import Chassis
from navol.sim.isaac.launch import physics_config, renderer_config
from navol.sim.isaac.settings import IsaacSettings
from navol.types import Sensors

_SIGHT = 60.0
"""Metres that the colour camera sees, unless depth reaches further. Buildings stand that far apart."""
_SKY = (0.67, 0.76, 0.88)
_TOUCH = 0.5
"""Newtons of level force on the base. Its casters have no friction, so only an obstacle can give any."""
_DEPTH = "distance_to_image_plane"


class World:
    """All robots share one space, in which they neither see nor touch each other. A process can hold one world."""

    def __init__(
        self, floors: Sequence[Floor], robot: Robot, sensors: Sensors, count: int, settings: IsaacSettings, device: str
    ) -> None:
        self._chassis, self._sensors, self._device = Chassis(robot), sensors, device
        self._repeats = math.ceil(settings.physics_rate * robot.period / robot.substeps - 1e-3)
        self._dt = robot.period / robot.substeps / self._repeats
        sight = max(_SIGHT, 2 * robot.camera.far)
        self.offsets = dict(zip(floors, _spread(floors, sight), strict=True))
        """What is added to a point of each floor's scene to give its place in the world."""

        scene = InteractiveSceneCfg(num_envs=count, env_spacing=0.0)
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
        if sensors.depth or sensors.colour:
            scene.camera = self._camera_config(settings, sight)
        if settings.renderer == "rtx":  # Warp has a light of its own.
            scene.sky = AssetBaseCfg(prim_path="/World/sky", spawn=sim_utils.DomeLightCfg(intensity=1000.0))
            scene.lamp = AssetBaseCfg(
                prim_path="{ENV_REGEX_NS}/Robot/base/lamp",
                spawn=sim_utils.SphereLightCfg(intensity=30_000.0, radius=0.05),
                init_state=AssetBaseCfg.InitialStateCfg(pos=(-0.1, 0.0, robot.footprint.height - 0.06)),
            )

        sim_utils.SimulationContext.clear_instance()
        physics = physics_config(settings, device)
        self._context = sim_utils.SimulationContext(
            sim_utils.SimulationCfg(device=device, dt=self._dt, physics=physics, save_logs_to_file=False)
        )
        self._scene = InteractiveScene(scene)
        self._context.reset()
        self._robots = self._scene["robot"]
        self._wheels = self._robots.find_joints(["left_wheel", "right_wheel"], preserve_order=True)[0]

    @property
    def alive(self) -> bool:
        """False once another world has been built."""
        return sim_utils.SimulationContext.instance() is self._context

    def place(self, slots: Array, positions: Floats, yaws: Floats, velocities: Floats) -> None:
        """Stand robots upright at positions (K, 3), moving at velocities (K, 2)."""
        ids, twists = torch.tensor(slots, dtype=torch.int32, device=self._device), np.zeros((len(slots), 6))
        twists[:, 0], twists[:, 1] = velocities[:, 0] * np.cos(yaws), velocities[:, 0] * np.sin(yaws)
        twists[:, 5] = velocities[:, 1]
        poses = np.column_stack([positions, Rotation.from_euler("z", yaws[:, None]).as_quat()])
        self._robots.write_root_pose_to_sim_index(root_pose=self._tensor(poses), env_ids=ids)
        self._robots.write_root_velocity_to_sim_index(root_velocity=self._tensor(twists), env_ids=ids)
        speeds = self._tensor(self._chassis.wheel_speeds(velocities))
        self._robots.write_joint_velocity_to_sim_index(velocity=speeds, joint_ids=self._wheels, env_ids=ids)
        self._scene.reset(ids)
        self._context.forward()

    def drive(self, velocities: Floats) -> Bools:
        """Turn the wheels for velocities (S, N, 2), a row for each of the robot's substeps. Returns who touched.

        From its first touch a robot only turns, as the benchmark has it. Nothing waits for the device until the end.
        """
        moving, turning = (self._tensor(self._chassis.wheel_speeds(velocities * keep)) for keep in ((1, 1), (0, 1)))
        touched = torch.zeros(velocities.shape[1], 1, dtype=torch.bool, device=self._device)
        for substep in np.arange(len(velocities)).repeat(self._repeats).tolist():
            speeds = torch.where(touched, turning[substep], moving[substep])
            self._robots.actuators.target_command.set_velocity_index(value=speeds, joint_ids=self._wheels)
            self._scene.write_data_to_sim()
            self._context.step(render=False)
            self._scene.update(self._dt)
            touched |= self._scene["bumper"].data.net_normal_forces_w.torch[..., :2].norm(dim=2) > _TOUCH
        return touched[:, 0].cpu().numpy()

    def state(self) -> tuple[Floats, Rotation, Floats]:
        """Each robot's position (N, 3), attitude, and velocity (N, 2) along and about its own axes."""
        data = self._robots.data
        parts = (
            data.root_link_pose_w.torch,
            data.root_link_lin_vel_b.torch[:, :1],
            data.root_link_ang_vel_b.torch[:, 2:],
        )
        state = torch.cat(parts, dim=1).cpu().numpy().astype(np.float64)
        return state[:, :3], Rotation.from_quat(state[:, 3:7]), state[:, 7:]

    def look(self, mounts: Floats) -> tuple[Floats | None, Array | None]:
        """Depth as the renderer gives it, and colour, from cameras at heights and pitches (N, 2) on the robots."""
        positions, attitudes, _ = self.state()
        eyes = positions + attitudes.apply(mounts[:, :1] * [0, 0, 1])
        gazes = attitudes * Rotation.from_euler("y", mounts[:, 1:])
        camera = self._scene["camera"]
        camera.set_world_poses(self._tensor(eyes), self._tensor(gazes.as_quat()), convention="world")
        self._context.render()  # Without it RTX would draw nothing new until physics had stepped.
        camera.update(0.0, force_recompute=True)
        frames = {name: frame.torch for name, frame in camera.data.output.items()}
        depth = frames[_DEPTH][..., 0].to("cpu", copy=True).numpy() if self._sensors.depth else None
        rgb = frames["rgb"][..., :3].contiguous().to("cpu", copy=True).numpy() if self._sensors.colour else None
        return depth, rgb

    def _tensor(self, array: Floats) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._device)

    def _robot_config(self, settings: IsaacSettings) -> Any:
        chassis = self._chassis
        motors = ImplicitActuatorCfg(joint_names_expr=[".*_wheel"], **chassis.motor(self._dt))
        return ArticulationCfg(
            prim_path="{ENV_REGEX_NS}/Robot",
            spawn=sim_utils.UsdFileCfg(
                usd_path=str(chassis.usd()), activate_contact_sensors=settings.physics == "physx"
            ),
            init_state=ArticulationCfg.InitialStateCfg(pos=(0.0, 0.0, -_SIGHT)),
            actuators={"wheels": motors},
        )

    def _camera_config(self, settings: IsaacSettings, sight: float) -> Any:
        sensors = self._sensors
        fx, fy, cx, cy = self._chassis.robot.camera.intrinsics(sensors.width, sensors.height).tolist()
        # A plain pinhole camera would have square pixels.
        lens = sim_utils.OpenCvPinholeDistortionCfg(
            fx=fx, fy=fy, cx=cx, cy=cy, image_size=(sensors.width, sensors.height)
        )
        return CameraCfg(
            prim_path="{ENV_REGEX_NS}/Camera",
            width=sensors.width,
            height=sensors.height,
            data_types=[_DEPTH] * sensors.depth + ["rgb"] * sensors.colour,
            spawn=sim_utils.PinholeCameraCfg(distortion=lens, clipping_range=(0.01, sight)),
            background_color=_SKY,
            renderer_cfg=renderer_config(settings),
        )


def _spread(floors: Sequence[Floor], gap: float) -> Floats:
    """Offsets (F, 3) that put floors at height 0 on a square lattice around the origin, where float32 is finest."""
    corners = [floor.scene.triangles[:, :, :2].reshape(-1, 2) for floor in floors]
    low, high = np.array([c.min(0) for c in corners], float), np.array([c.max(0) for c in corners], float)
    side = math.isqrt(len(floors) - 1) + 1
    places = (np.column_stack(divmod(np.arange(len(floors)), side)) - (side - 1) / 2) * ((high - low).max(0) + gap)
    return np.column_stack([places - (low + high) / 2, [-floor.scene.floor_z for floor in floors]])
