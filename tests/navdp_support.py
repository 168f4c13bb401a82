"""A `navdp` small enough to train in a test, and observations for it."""

import numpy as np

from navol.policy.checkpoint import Checkpoint
from navol.policy.description import Description
from navol.policy.torch_engine import TorchEngine
from navol.robot.settings import PRESETS
from navol.runtime.driver import PolicyDriver
from navol.types import Observation

SMALL = {"width": 64, "trunk_layers": 1, "layers": 2, "image_size": 42, "memory_frames": 2, "render_width": 42}


def small_policy(seed=0, **settings):
    """Like one from a published file: it has every encoder, and they are frozen."""
    settings = SMALL | {"train_compressor": False, "all_goals": True} | settings
    description = Description("navdp", settings, PRESETS["dingo"])
    weights, rng = description.build(seed).weights(), np.random.default_rng(seed)
    for name, array in weights.items():
        if "_model." in name or "goal_encoder." in name:  # A trunk is built empty.
            scale = array[0].size ** -0.5 if array.ndim > 1 else 0.1
            weights[name] = np.float32(rng.normal("norm" in name and name.endswith("weight"), scale, array.shape))
    return Checkpoint(description, weights).with_noise_schedule()


def driver_of(policy, count, seed=0, device="cpu"):
    return PolicyDriver(TorchEngine(policy, device), count, seed)


def observation(rgb, depth, first=None, **goals):
    count = len(rgb)
    zeros = {name: np.zeros((count, 2)) for name in ("mount", "velocity", "command")}
    return Observation(
        depth=depth,
        rgb=rgb,
        intrinsics=np.zeros((count, 4)),
        pose=np.zeros((count, 3)),
        first=np.array(first or [False] * count),
        **zeros | {"goal": np.tile([3.0, 1.0], (count, 1))} | goals,
    )


def random_frames(count, seed, height=36, width=64):
    rng = np.random.default_rng(seed)
    return rng.integers(256, size=(count, height, width, 3), dtype=np.uint8), rng.uniform(0, 6, (count, height, width))
