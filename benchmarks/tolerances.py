"""How the scores of `pretrained` fall as the camera's pitch gets more wrong, and as commands take longer to arrive.

python benchmarks/tolerances.py

Each cell is 160 episodes of `generated`, under `realistic` with that one fault held at a fixed level.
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


@dataclass(frozen=True)
class LateSettings:
    delay: float = 0.0


class Late(EmbeddedSimulator):
    """Its base has a delay, whatever the robot's settings say."""

    traits = SimulatorTraits(LateSettings)

    def __init__(self, robot: Robot, sensors: Sensors, count: int, settings: LateSettings) -> None:
        super().__init__(replace(robot, delay=settings.delay), sensors, count)


def cell(conditions: dict[str, float], stated_delay: float = 0.0, delay: float = 0.0) -> str:
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "conditions.yaml"), Path(folder, "robot.yaml")
        for file, content in zip(files, (conditions, {"delay": stated_delay}), strict=True):
            file.write_text(json.dumps(content))
        command = [
            sys.executable,
            "-m",
            "navol",
            "evaluate",
            "pretrained",
            "--engine",
            "onnx",
            "--count",
            "10",
            "--json",
        ]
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
    row("not stated", *(cell({"tilt_error": 0, "pitch_offset": pitch}) for pitch in PITCHES))
    print()
    row("delay, seconds", *DELAYS)
    row(*["---"] * (1 + len(DELAYS)))
    row("stated to within 0.1 s", *(cell({"command_delay": 0}, delay, delay) for delay in DELAYS))
    row("not stated", *(cell({"command_delay": 0, "delay_error": 0}, 0.0, delay) for delay in DELAYS))
