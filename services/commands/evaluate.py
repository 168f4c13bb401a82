"""`navol evaluate`."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import torch
import tyro

from navol.actors.backend import Backend, SimulatorName
from navol.errors import require
from navol.evaluation.contest import TRIALS, Contest, Result, Trial, heats
from navol.evaluation.episode_file import MAX_EPISODES
from navol.evaluation.evaluate import BASELINES, Entrant
from navol.evaluation.protocols import PROTOCOLS, ProtocolName
from navol.evaluation.report.page import Gallery, write_report
from navol.evaluation.scores import episode_scores, summarise
from navol.evaluation.suites import Suite, file_suite, generated_suite
from navol.evaluation.tables import write_outcomes, write_published_tables
from navol.evaluation.workers import run_here
from navol.files import make_folder, write_atomically
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import policy_path
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.scenes.source import Reading
from navol.services.arguments import parse_arguments
from navol.services.cluster.evaluation import run_on_cluster
from navol.services.display import stdout_to_stderr
from navol.services.http.client import remote_entrant
from navol.services.run_folder import read_history
from navol.services.score_table import print_scores
from navol.settings import parse, read_yaml
from navol.sim.isaac.settings import IsaacSettings


@dataclass(frozen=True)
class Options:
    """Score a policy or a baseline."""

    policy: tyro.conf.Positional[str]
    """A checkpoint, a run folder, `pretrained`, http://HOST:PORT, or a baseline: `expert`, `straight` or `mapper`."""
    scenes: tuple[Path, ...] = ()
    """Scene files or folders. Without any, the suite `generated`."""
    episodes: Path | None = None
    """A table of episodes for the one scene. By default the one beside each, or else drawn ones."""
    count: int | None = None
    """The most episodes in each scene."""
    lengths: tuple[float, float] | None = None
    """Draw episodes whose geodesics are from this to that many metres, in place of any table's."""
    seconds: float | None = None
    """The time for an episode, in place of 120."""
    robot: str | None = None
    """A preset or a YAML file. By default the policy's own, or else the protocol's."""
    protocol: ProtocolName = "standard"
    """The rules: navol's own benchmark, or that of the NavOL or the NavDP paper."""
    conditions: str = "standard"
    """`standard`, `realistic`, `no-odometry`, or a YAML file of what differs from `realistic`."""
    simulator: SimulatorName = "embedded"
    """What renders and moves the robots."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Of the policy, the planner and Isaac. `auto` takes a GPU if there is one."""
    workers: int | None = None
    """Processes. By default one for each core, and just one for a GPU, Isaac or a server."""
    address: str | None = None
    """A Ray cluster to run on, such as `auto`."""
    seed: int = 0
    """For the policy's noise and the conditions."""
    episode_seed: int = 0
    """For episodes that must be drawn."""
    out: Path | None = None
    """A folder to write the scores, the outcomes and report.html in."""
    json: bool = False
    """Print one JSON object in place of the table."""
    reading: Annotated[Reading, tyro.conf.arg(name="")] = Reading()
    isaac: IsaacSettings = IsaacSettings()

    def __post_init__(self) -> None:
        require(self.count is None or 0 < self.count <= MAX_EPISODES, f"count must be from 1 to {MAX_EPISODES:,}")
        require(0 <= min(self.seed, self.episode_seed) <= self.seed < 2**63, "a seed must be 0 or more, and under 2^63")
        require(self.scenes or not (self.episodes or self.lengths), "--episodes and --lengths need --scenes")
        require(not (self.episodes and self.lengths), "give --episodes or --lengths, not both")
        require(not self.lengths or 1 <= self.lengths[0] < self.lengths[1] <= 500, "lengths must rise, from 1 to 500 m")
        require(self.seconds is None or 1 <= self.seconds <= 3600, "seconds must be from 1 to 3600")
        require(self.workers is None or 1 <= self.workers <= 1024, "workers must be from 1 to 1024")
        require(self.address not in ("", "local"), "address must name a cluster: leave it out to run on this machine")
        require(
            not self.remote or (self.workers in (None, 1) and not self.address), "a server takes one client at a time"
        )

    @property
    def remote(self) -> bool:
        return self.policy.startswith(("http://", "https://"))


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "evaluate", arguments)
    torch.set_num_threads(1)
    contest, protocol = _contest(options), PROTOCOLS[options.protocol]
    if options.out:
        make_folder(options.out)
    by_scene: dict[int, list[Result]] = {}
    gallery = Gallery()
    with stdout_to_stderr():
        for result in _counted(_run(options, contest)):
            gallery.add(result.scene, result.sketches)
            by_scene.setdefault(result.scene, []).append(result._replace(sketches=[]))

    scoring = contest.robot.max_speed, protocol.published
    results = [result for scene in by_scene.values() for result in scene]
    outcomes = [[outcome for result in scene for outcome in result.outcomes] for scene in by_scene.values()]
    scores: dict[str, Any] = {
        name: getattr(options, name) for name in ("policy", "protocol", "conditions", "simulator", "seed")
    }
    scores["robot"] = next(
        (name for name, robot in PRESETS.items() if robot == contest.robot), options.robot or "custom"
    )
    scores |= summarise([outcome for scene in outcomes for outcome in scene], *scoring)
    scores["scenes"] = [{"scene": scene[0].scene, **summarise(scene, *scoring)} for scene in outcomes]
    text = json.dumps(scores, indent=2, allow_nan=False)
    if options.out:
        tables = [
            [
                asdict(o) | task | episode_scores(o, *scoring)
                for r in scene
                for o, task in zip(r.outcomes, r.tasks, strict=True)
            ]
            for scene in by_scene.values()
        ]
        write_atomically(options.out / "scores.json", f"{text}\n".encode())
        write_outcomes(options.out, [row for table in tables for row in table])
        if protocol.table:
            write_published_tables(options.out, protocol.table, tables)
        history = read_history(policy_path(options.policy))
        write_report(options.out / "report.html", options.policy, history, contest.robot, scores, gallery)
    if options.json:
        print(text)
    else:
        print_scores(scores, sum(r.seconds for r in results), sum(r.decisions for r in results))
    return 0


def _contest(options: Options) -> Contest:
    protocol = PROTOCOLS[options.protocol]
    entrant, robot = _entrant(options, load_robot(options.robot or protocol.robot))
    gpu = options.device == "cuda" if options.address else options.device != "cpu" and torch.cuda.is_available()
    require(gpu or options.device != "cuda", "--device cuda was given, and there is no GPU: `navol doctor` says why")
    rules = replace(protocol.rules, seconds=options.seconds or protocol.rules.seconds)
    backend = Backend(options.simulator, options.isaac, gpu)
    return Contest(entrant, robot, backend, rules, _trial(options.conditions), options.seed, options.out is not None)


def _entrant(options: Options, robot: Robot) -> tuple[Entrant, Robot]:
    if options.remote:
        return remote_entrant(options.policy, robot), robot
    if options.policy in BASELINES:
        return BASELINES[options.policy], robot
    require(
        policy_path(options.policy).exists(),
        f"{options.policy!r} is not a checkpoint, a run folder or a baseline ({', '.join(BASELINES)})",
    )
    checkpoint = Checkpoint.load(policy_path(options.policy))
    model = (checkpoint.with_description(robot=robot) if options.robot else checkpoint).model()
    return Entrant.of(model), model.robot


def _trial(name: str) -> Trial:
    require(name in TRIALS or Path(name).is_file(), f"conditions {name!r} are neither a file nor {', '.join(TRIALS)}")
    return TRIALS.get(name) or parse(Trial, read_yaml(Path(name)), name)


def _run(options: Options, contest: Contest) -> Iterator[Result]:
    pending, backend = heats(_suite(options, contest.robot)), contest.backend
    if options.address:
        return run_on_cluster(contest, pending, options.address)
    alone = backend.gpu or backend.loads_slowly or options.remote
    require(not backend.gpu or options.workers in (None, 1), "a GPU takes one worker: give --device cpu, or --address")
    return run_here(contest, pending, options.workers or (1 if alone else len(os.sched_getaffinity(0))))


def _suite(options: Options, robot: Robot) -> Suite:
    if not options.scenes:
        return generated_suite(robot.footprint, options.count)
    on_blocked = (
        partial(print, "Driven all the same:", file=sys.stderr) if PROTOCOLS[options.protocol].published else None
    )
    chosen = options.scenes, options.episodes, options.reading, robot.footprint, options.count, options.episode_seed
    return file_suite(*chosen, on_blocked, options.lengths)


def _counted(results: Iterable[Result]) -> Iterator[Result]:
    """Shows progress on a terminal. A spinner would need a thread, which must not run while workers are forked."""
    done = 0
    for result in results:
        done += len(result.outcomes)
        print(f"{done:,} episodes\r" * sys.stderr.isatty(), end="", file=sys.stderr)
        yield result
