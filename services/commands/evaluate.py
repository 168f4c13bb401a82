"""`navol evaluate`."""

import csv
import io
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import tyro
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from navol.actors.backend import Backend, SimulatorName
from navol.actors.rollout import Outcome
from navol.errors import require
from navol.evaluation.episode_file import MAX_EPISODES
from navol.evaluation.evaluate import BASELINES, drive
from navol.evaluation.scores import RATES, WEIGHTED, episode_scores, summarise
from navol.evaluation.suites import file_suite, generated_suite
from navol.files import make_folder, write_atomically
from navol.policy.checkpoint import Checkpoint
from navol.policy.model import Model
from navol.robot.settings import Robot, load_robot
from navol.scenes.files import Reading
from navol.services.arguments import parse_arguments
from navol.services.display import stdout_to_stderr
from navol.sim.isaac.settings import IsaacSettings


@dataclass(frozen=True)
class Options:
    """Score a policy or a baseline by the rules of the standard benchmark."""

    policy: tyro.conf.Positional[str]
    """A checkpoint, a run folder (its newest version), `expert` or `straight`."""
    scenes: tuple[Path, ...] = ()
    """Scene files or folders. Without any, the suite `generated`."""
    episodes: Path | None = None
    """A CSV table of episodes for the one scene. By default the episodes.csv beside each, or else drawn ones."""
    count: int | None = None
    """The most episodes in each scene."""
    robot: str | None = None
    """A preset or a YAML file. By default the policy's own, or `standard`."""
    simulator: SimulatorName = "embedded"
    """What renders and moves the robots."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Of the policy, the planner and Isaac. `auto` takes a GPU if there is one."""
    seed: int = 0
    """For the policy's noise, and for episodes that must be drawn."""
    out: Path | None = None
    """A folder to write scores.json and outcomes.csv in."""
    json: bool = False
    """Print one JSON object in place of the table."""
    reading: Annotated[Reading, tyro.conf.arg(name="")] = Reading()
    isaac: IsaacSettings = IsaacSettings()

    def __post_init__(self) -> None:
        require(self.count is None or 0 < self.count <= MAX_EPISODES, f"count must be from 1 to {MAX_EPISODES:,}")
        require(0 <= self.seed < 2**63, f"seed must be 0 or more, and under 2^63, not {self.seed}")
        require(self.scenes or not self.episodes, "--episodes needs the scene that they are in: give --scenes")


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "evaluate", arguments)
    torch.set_num_threads(1)
    policy, robot = _load(options)
    gpu = options.device != "cpu" and torch.cuda.is_available()
    require(gpu or options.device != "cuda", "--device cuda was given, and there is no GPU: `navol doctor` says why")
    backend = Backend(options.simulator, options.isaac, gpu)
    if options.out:
        make_folder(options.out)
    if options.scenes:
        suite = file_suite(
            options.scenes, options.episodes, options.reading, robot.footprint, options.count, options.seed
        )
    else:
        suite = generated_suite(robot.footprint, options.count)
    with stdout_to_stderr(), Console(stderr=True).status("Driving"):
        by_scene = [drive(policy, episodes, robot, options.seed, backend) for episodes in suite]

    outcomes = [outcome for scene in by_scene for outcome in scene]
    scenes = [{"scene": scene[0].scene, **summarise(scene, robot.max_speed)} for scene in by_scene]
    scores = {"policy": options.policy, "seed": options.seed, **summarise(outcomes, robot.max_speed), "scenes": scenes}
    text = json.dumps(scores, indent=2)
    if options.json:
        print(text)
    else:
        Console(width=120).print(_table(scores))
    if options.out:
        write_atomically(options.out / "scores.json", f"{text}\n".encode())
        write_atomically(options.out / "outcomes.csv", _csv(outcomes, robot).encode())
    return 0


def _load(options: Options) -> tuple[Model | str, Robot]:
    if options.policy in BASELINES:
        return options.policy, load_robot(options.robot or "standard")
    require(
        Path(options.policy).exists(),
        f"{options.policy!r} is not a checkpoint, a run folder or a baseline ({', '.join(BASELINES)})",
    )
    checkpoint = Checkpoint.load(Path(options.policy))
    robot = load_robot(options.robot) if options.robot else checkpoint.description.robot
    return checkpoint.with_description(robot=robot).model(), robot


def _table(scores: dict[str, Any]) -> Table:
    forms = dict.fromkeys(RATES, ".1%") | dict.fromkeys(WEIGHTED, ".3f")
    headers = ("episodes", "geodesic", "success", "clean", "SPL", "SCT")
    table = Table("scene", *(Column(header, justify="right") for header in headers), box=None)
    for row in [*scores["scenes"], {**scores, "scene": "all"}]:
        figures = (format(row[name], form) for name, form in forms.items())
        table.add_row(Text(row["scene"]), str(row["episodes"]), f"{row['mean_geodesic']:.1f} m", *figures)
    table.rows[-1].style = "bold"
    intervals = ("-".join(format(end, form) for end in scores["intervals"][name]) for name, form in forms.items())
    table.add_row("95% interval", "", "", *intervals, style="dim")
    return table


def _csv(outcomes: Sequence[Outcome], robot: Robot) -> str:
    rows: list[dict[str, Any]] = [asdict(outcome) | episode_scores(outcome, robot.max_speed) for outcome in outcomes]
    for row in rows:  # A spreadsheet would run a name that begins like a formula.
        row["scene"] = "'" * row["scene"].startswith(("=", "+", "-", "@", "\t", "\r")) + row["scene"]
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
