"""Starting Isaac Lab's runtime, once in a process, with the chosen engines."""

import os
import signal
import warnings
from contextlib import ExitStack
from functools import cache
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from navol.errors import require
from navol.sim.isaac.settings import IsaacSettings

_RUNTIME = ExitStack()
"""Never closed: closing Isaac Sim ends the process."""


def check_installed(settings: IsaacSettings) -> None:
    require(
        find_spec("isaaclab"),
        "--simulator isaac needs Isaac Lab: on Python 3.12, install navol with the extra `isaac` (see docs/isaac.md)",
    )
    if settings.needs_isaac_sim:
        require(find_spec("isaacsim"), "PhysX and RTX need Isaac Sim: install navol with the extra `isaac-rtx`")
        require(
            os.environ.get("OMNI_KIT_ACCEPT_EULA", "").lower() in ("y", "yes", "1"),
            "Isaac Sim needs its operator to accept NVIDIA's licence, which navol does not do for you: read it and, "
            "if you accept, set OMNI_KIT_ACCEPT_EULA=YES on every node",
        )


def physics_config(settings: IsaacSettings, device: str) -> Any:
    if settings.physics == "physx":
        from isaaclab_physx.physics import PhysxCfg

        return PhysxCfg()
    from isaaclab_newton.physics import MJWarpSolverCfg, NewtonCfg

    # With MuJoCo's own contacts a mesh is its convex hull, and the robot is pushed out of the building.
    solver = MJWarpSolverCfg(use_mujoco_contacts=False, integrator="euler", cone="elliptic", nconmax=128, njmax=512)
    return NewtonCfg(solver_cfg=solver, use_cuda_graph=device != "cpu")


def renderer_config(settings: IsaacSettings) -> Any:
    if settings.renderer == "rtx":
        from isaaclab_physx.renderers import IsaacRtxRendererCfg

        return IsaacRtxRendererCfg()
    from isaaclab_newton.renderers import NewtonWarpRendererCfg

    return NewtonWarpRendererCfg()


@cache
def launch(settings: IsaacSettings, device: str) -> None:
    """It must come before any import of `pxr`, of which Isaac Sim brings its own."""
    check_installed(settings)
    import warp
    from isaaclab.app import launch_simulation
    from isaaclab.utils.timer import Timer

    warp.config.log_level, Timer.enable_display_output = warp.LOG_WARNING, False
    warnings.filterwarnings("ignore", "Newton shape color replacement")
    engines = SimpleNamespace(physics=physics_config(settings, device), renderer=renderer_config(settings))
    # Ray's CUDA_VISIBLE_DEVICES does not renumber graphics devices. Without `multi_gpu`, RTX goes by CUDA's numbers.
    arguments = {"device": device, "multi_gpu": False, "enable_cameras": settings.renderer == "rtx"}
    on_interrupt = signal.getsignal(signal.SIGINT)
    _RUNTIME.enter_context(launch_simulation(engines, arguments | {"require_kit": settings.needs_isaac_sim}))
    if settings.needs_isaac_sim:  # It has taken Ctrl-C over, and a run would end unsaved.
        signal.signal(signal.SIGINT, on_interrupt)
