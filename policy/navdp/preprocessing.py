"""The inputs of `navdp`: the present frames and the goal. The network letterboxes them on its own device."""

import numpy as np

from navol.arrays import Array, Rows
from navol.errors import NavolError
from navol.policy.navdp.settings import NOISE_LEVELS, NavdpSettings
from navol.policy.noise_schedule import Scheduler
from navol.policy.preprocessing import Preprocessing
from navol.robot.settings import Robot
from navol.types import Horizon, Observation, Sensors


class NavdpPreprocessing(Preprocessing):
    Settings = NavdpSettings
    settings: NavdpSettings
    horizon = Horizon(count=24, spacing=2.75 / 23, paced=False)
    has_navdp_scores = True

    def __init__(self, settings: NavdpSettings, robot: Robot) -> None:
        super().__init__(settings, robot)
        if robot.camera is None:
            raise NavolError("navdp drives by a camera, and this robot has none: use compact, which reads a lidar")
        width = settings.render_width
        self.sensors = Sensors(width, robot.camera.height_for(width), depth=True, colour=True)
        if settings.all_goals:
            self.goal_kinds = ("point", "image", "pixel", "image+point", "none")

    @staticmethod
    def diffusion_scheduler(settings: NavdpSettings) -> Scheduler:
        steps = settings.denoising_steps
        # The top level has almost no signal, so a prediction there is too poor to take a long step from.
        top = NOISE_LEVELS - 1 if steps == NOISE_LEVELS else NOISE_LEVELS - 2
        timesteps = [round(level) for level in np.linspace(top, 0, steps)]
        return Scheduler("DDPMScheduler", NOISE_LEVELS, steps, "epsilon", timesteps)

    def frame_size(self, width: int, height: int) -> tuple[int, int]:
        """Frames keep their size, so that they are resized once, exactly as NavDP does it."""
        return width, height

    def new_memory(self, count: int) -> "_Frames":
        return _Frames()


class _Frames:
    """It remembers nothing, since the network keeps the earlier frames as tokens."""

    def update(self, observation: Observation) -> Rows:
        rows = {
            "rgb": _needed(observation.rgb, "a colour frame (rgb)"),
            "depth": _needed(observation.depth, "depth"),
            "first": observation.first,
        }
        if "point" in observation.goal_kind:
            rows["goal"] = observation.goal
        if "image" in observation.goal_kind:
            rows["goal_image"] = _needed(observation.goal_image, "a goal_image")
        if observation.goal_kind == "pixel":
            rows["goal_pixel"] = _needed(observation.goal_pixel, "a goal_pixel")
        return rows


def _needed(array: Array | None, name: str) -> Array:
    if array is None:
        raise NavolError(f"this navdp policy needs {name}")
    return array.copy()  # A frame whose channels were reversed has negative strides, which torch refuses.
