"""A running Isaac Lab world, whose robots may be put in any of its buildings. Import it after `launch`."""

import numpy as np
import torch
from isaaclab.scene import InteractiveScene
from isaaclab.sim import SimulationContext
from scipy.spatial.transform import Rotation
from torch.nn.functional import avg_pool2d

from navol.arrays import Array, Bools, Floats
from navol.robot.camera import YAW
from navol.sim.isaac.layout import DEPTH, Layout

_Pictures = tuple[Floats | None, Array | None, Floats | None]
"""`depth`, `rgb` and `rgb_depth`, as in `Frames`."""
_TOUCH = 0.5
"""The horizontal force on the base, in newtons, that counts as a contact. The casters are frictionless, so only an
obstacle can cause such a force.
"""


class World:
    """A running simulation. A process can have only one: building another ends the previous one."""

    def __init__(self, layout: Layout) -> None:
        self.offsets, self._chassis, self.views = layout.offsets, layout.chassis, layout.views
        self._device, self._dt, self._repeats = layout.sim.device, layout.sim.dt, layout.repeats
        SimulationContext.clear_instance()
        self._context = SimulationContext(layout.sim)
        self._scene = InteractiveScene(layout.scene)
        self._context.reset()
        self._robots = self._scene["robot"]
        self._wheels = self._robots.find_joints(["left_wheel", "right_wheel"], preserve_order=True)[0]

    @property
    def alive(self) -> bool:
        return SimulationContext.instance() is self._context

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
        """Drive the wheels at velocities (S, N, 2), one row per substep. Returns which robots had a contact (N,).

        After its first contact a robot only turns, as in the benchmark. The host waits for the device only at the end.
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

    def look(self, eyes: dict[str, Floats]) -> dict[str, _Pictures]:
        """Return each view's frames. `eyes` has each view's poses (N, 6) in its robot's frame."""
        positions, attitudes, _ = self.state()
        for name, eye in eyes.items():
            places = positions + attitudes.apply(eye[:, :YAW])
            gazes = (attitudes * Rotation.from_euler("ZYX", eye[:, YAW:])).as_quat()
            self._scene[name].set_world_poses(self._tensor(places), self._tensor(gazes), convention="world")
        self._context.render()  # Without it RTX would draw nothing new until physics had stepped.
        return {name: self._frames(name) for name in self.views}

    def _frames(self, name: str) -> _Pictures:
        view, sensor = self.views[name], self._scene[name]
        sensor.update(0.0, force_recompute=True)
        frames, middle = sensor.data.output, slice(view.rays // 2, None, view.rays)
        # A ray that meets nothing is 0 from Warp, and infinite from RTX.
        distances = frames[DEPTH].torch[:, middle, middle, 0].cpu().numpy().copy()
        depth = view.camera.in_range(distances) if view.sensors.depth else None
        if not view.sensors.colour:
            return depth, None, None
        means = avg_pool2d(frames["rgb"].torch.permute(0, 3, 1, 2).float(), view.rays)
        return depth, means[:, :3].permute(0, 2, 3, 1).round().byte().contiguous().cpu().numpy(), distances

    def _tensor(self, array: Floats) -> torch.Tensor:
        return torch.tensor(array, dtype=torch.float32, device=self._device)
