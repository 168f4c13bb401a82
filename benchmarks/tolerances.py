"""How the scores of `pretrained` and `mapper` fall with the camera's pitch error, and with the delay of commands.

python benchmarks/tolerances.py

Each cell is 160 episodes of `generated`, by depth alone, under `realistic` with that one fault held at a fixed level.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from navol import SimulatorTraits
from navol.robot.settings import Robot
from navol.sim.embedded import EmbeddedSimulator
from navol.types import Sensors

PITCHES, DELAYS = (0, 1, 2, 4, 6), (0, 0.1, 0.2, 0.3, 0.5)
DRIVERS = {"pretrained": ["--engine", "onnx", "--set", "perception=false"], "mapper": []}


@dataclass(frozen=True)
class LateSettings:
    delay: float = 0.0


class Late(EmbeddedSimulator):
    """Its base has a delay, whatever the robot's settings say."""

    traits = SimulatorTraits(LateSettings)

    def __init__(self, robot: Robot, sensors: Sensors, count: int, settings: LateSettings) -> None:
        super().__init__(replace(robot, delay=settings.delay), sensors, count)


def cell(driver: str, conditions: dict[str, float], stated_delay: float = 0.0, delay: float = 0.0) -> str:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "conditions.yaml"), Path(folder, "robot.yaml")
        for file, content in zip(files, (conditions, {"delay": stated_delay}), strict=True):
            file.write_text(json.dumps(content))
        command = [sys.executable, "-m", "navol", "evaluate", driver, *DRIVERS[driver], "--count", "10", "--json"]
        command += ["--conditions", files[0], "--robot", files[1]]
        command += ["--simulator", "tolerances:Late", "--simulator-set", f"delay={delay}"]
        scores = json.loads(subprocess.check_output(command, cwd=Path(__file__).parent))
    return f"{scores['success']:.1%}, {scores['clean_success']:.1%}, {scores['sct']:.2f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    print("Success, clean success and SCT.\n")
    row("pitch error, degrees", *PITCHES)
    row(*["---"] * (1 + len(PITCHES)))
    for name in DRIVERS:
        row(f"not stated, `{name}`", *(cell(name, {"tilt_error": 0, "pitch_offset": pitch}) for pitch in PITCHES))
    print()
    row("delay, seconds", *DELAYS)
    row(*["---"] * (1 + len(DELAYS)))
    for name in DRIVERS:
        row(f"stated to within 0.1 s, `{name}`", *(cell(name, {"command_delay": 0}, delay, delay) for delay in DELAYS))
    for name in DRIVERS:
        unstated = {"command_delay": 0.0, "delay_error": 0.0}
        row(f"not stated, `{name}`", *(cell(name, unstated, 0.0, delay) for delay in DELAYS))
