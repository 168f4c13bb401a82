"""`navol evaluate`."""

import hashlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import torch
import tyro

from navol.actors.agents import Agent, names_a_checkpoint
from navol.actors.backend import Backend
from navol.errors import require, require_within
from navol.evaluation.episode_file import MAX_EPISODES
from navol.evaluation.evaluation import CONDITIONS, Evaluation, EvaluationConditions, Result, episode_batches
from navol.evaluation.protocols import PROTOCOLS, ProtocolName
from navol.evaluation.report.page import report_page
from navol.evaluation.results import Results
from navol.evaluation.results_folder import REPORT, earlier_files, files_to_write, replace_files
from navol.evaluation.suites import Suite, file_suite, generated_suite
from navol.evaluation.workers import run_here
from navol.files import file_digest, make_folder
from navol.policy.engine import EngineName
from navol.policy.versions import policy_file, policy_path
from navol.robot.settings import PRESETS, Robot, load_robot
from navol.scenes.readers.files import check_reading_has_scenes
from navol.scenes.readers.source import Reading
from navol.services.cli.arguments import parse_arguments
from navol.services.cli.display import stdout_to_stderr
from navol.services.cli.policy_options import PolicyOptions, uses_gpu
from navol.services.cli.score_table import print_scores
from navol.services.cluster.evaluation import run_on_cluster
from navol.services.http.client import remote_agent
from navol.services.options import Device, Flat
from navol.services.outputs import check_output, check_outside_runs
from navol.services.run_files import owning_run, read_history
from navol.settings import parse, plain, read_yaml
from navol.sim.isaac.settings import IsaacSettings
from navol.text import printable, warn


@dataclass(frozen=True)
class Options:
    """Score a policy or a baseline."""

    policy: tyro.conf.Positional[str]
    """A checkpoint, a run folder, `pretrained`, http://HOST:PORT, `expert`, `straight`, `mapper` or a Driver."""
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
    opening: Annotated[PolicyOptions, Flat] = PolicyOptions()
    protocol: ProtocolName = "standard"
    """The rules: navol's own benchmark, or that of the NavOL or the NavDP paper."""
    conditions: str = "standard"
    """`standard`, `realistic`, `no-odometry`, `glass`, or a YAML file of what differs from `realistic`."""
    people: float | None = None
    """Fill each scene with so many people for each 100 m2, in place of those of a tracks.csv. 0 adds none."""
    simulator: str = "embedded"
    """What renders and moves the robots: `embedded`, `isaac`, or package.module:Class."""
    simulator_set: tuple[str, ...] = ()
    """Settings of a simulator that declares any, as NAME=VALUE."""
    device: Device = "auto"
    """Where the policy, the planner and Isaac run. `auto` takes a GPU if there is one."""
    engine: EngineName = "torch"
    """What runs a checkpoint's network. `onnx` is onnxruntime on the CPU, as on a robot with navol-robot."""
    workers: int | None = None
    """Processes. By default one for each core, and just one for a GPU, Isaac or a server."""
    together: int = 1
    """Simulate this many batches of 50 episodes at once. It is faster on a GPU, and changes the random numbers."""
    address: str | None = None
    """A Ray cluster to run on, such as `auto`."""
    seed: int = 0
    """For the policy's noise and the conditions."""
    episode_seed: int = 0
    """For episodes that must be drawn."""
    out: Path | None = None
    """A folder to write the scores and the outcomes in."""
    report: bool = True
    """Whether --out also gets report.html."""
    json: bool = False
    """Print one JSON object in place of the table."""
    reading: Annotated[Reading, Flat] = Reading()
    isaac: IsaacSettings = IsaacSettings()

    def __post_init__(self) -> None:
        require(self.count is None or 0 < self.count <= MAX_EPISODES, f"count must be from 1 to {MAX_EPISODES:,}")
        require(0 <= min(self.seed, self.episode_seed) <= self.seed < 2**63, "a seed must be 0 or more, and under 2^63")
        require(self.scenes or not (self.episodes or self.lengths), "--episodes and --lengths need --scenes")
        check_reading_has_scenes(self.reading, self.scenes)
        require(not (self.episodes and self.lengths), "give --episodes or --lengths, not both")
        require(not self.lengths or 1 <= self.lengths[0] < self.lengths[1] <= 500, "lengths must rise, from 1 to 500 m")
        require_within(self, {"seconds": (1, 3600), "workers": (1, 1024), "together": (1, 64), "people": (0, 50)})
        require((self.engine, self.device) != ("onnx", "cuda"), "--engine onnx runs on the CPU: leave out --device")
        require(self.address not in ("", "local"), "address must name a cluster: leave it out to run on this machine")
        require(
            not self.remote or (self.workers in (None, 1) and self.together == 1 and not self.address),
            "a server takes one client, and one robot, at a time",
        )

    @property
    def remote(self) -> bool:
        return self.policy.startswith(("http://", "https://"))


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "evaluate", arguments)
    torch.set_num_threads(1)
    protocol = PROTOCOLS[options.protocol]
    agent, robot, identity = _agent(options, load_robot(options.opening.robot or protocol.robot))
    evaluation = _evaluation(options, agent, robot)
    if options.out:
        _check_out(options, options.out)
        make_folder(options.out)
    setup = _setup(options, evaluation) | identity
    with stdout_to_stderr():
        results = Results(_counted(_run(options, evaluation)), setup, protocol, robot.max_speed)
    try:
        if options.out:
            _write(options, options.out, results, robot)
    finally:  # Scores that cannot be saved are still shown.
        if options.json:
            print(results.to_json())
        else:
            print_scores(results.scores, results.seconds, results.decisions)
    return 0


def _check_out(options: Options, out: Path) -> set[Path]:
    """Returns the files of an earlier evaluation, which this one replaces or deletes."""
    check_outside_runs(out)
    earlier = {path for path in earlier_files(out) if not owning_run(path)}
    inputs = [options.policy, options.episodes, options.conditions, options.opening.robot]
    for path in (*files_to_write(out, PROTOCOLS[options.protocol], options.report), *earlier):
        check_output(path, "evaluate", inputs, earlier.__contains__)
    return earlier


def _write(options: Options, out: Path, results: Results, robot: Robot) -> None:
    files = results.files()
    if options.report:
        history = read_history(policy_path(options.policy))
        files[REPORT] = report_page(printable(options.policy), history, robot, results.scores, results.gallery)
    replace_files(out, files, _check_out(options, out))  # Again, since hours may have passed.


def _setup(options: Options, evaluation: Evaluation) -> dict[str, Any]:
    """All that tells this evaluation from another of the same episodes and weights."""
    opening, presets = options.opening, (name for name, robot in PRESETS.items() if robot == evaluation.robot)
    engine = [] if options.engine == "torch" else [f"engine={options.engine}"]
    people = [f"people={options.people:g}"] if options.people else []
    names = {name: getattr(options, name) for name in ("policy", "protocol", "conditions", "simulator")} | {
        "robot": next(presets, opening.robot or "custom"),
        "changes": " ".join(filter(None, [opening.model, *opening.set, *options.simulator_set, *engine, *people])),
    }
    settings = json.dumps(
        [plain(evaluation.robot), plain(evaluation.conditions)]
    )  # A file may be edited and keep its name.
    return {key: printable(name) for key, name in names.items()} | {
        "seed": options.seed,
        "seconds": evaluation.rules.seconds,
        "settings_sha256": hashlib.sha256(settings.encode()).hexdigest(),
    }


def _evaluation(options: Options, agent: Agent, robot: Robot) -> Evaluation:
    protocol = PROTOCOLS[options.protocol]
    device = "cpu" if options.engine == "onnx" else options.device
    gpu = device == "cuda" if options.address else uses_gpu(device)
    rules = replace(protocol.rules, seconds=options.seconds or protocol.rules.seconds)
    backend = Backend(options.simulator, gpu=gpu).configured(options.simulator_set, options.isaac)
    reported = bool(options.out and options.report)
    conditions = _conditions(options.conditions)
    conditions = replace(conditions, people=conditions.people if options.people is None else options.people)
    return Evaluation(agent, robot, backend, rules, conditions, options.seed, reported)


def _agent(options: Options, robot: Robot) -> tuple[Agent, Robot, dict[str, Any]]:
    """The agent, the robot that it drives, and the `version` and `sha256` of its checkpoint if it has one."""
    name, opening = options.policy, options.opening
    if options.remote or not names_a_checkpoint(name):
        require(
            not (opening.model or opening.set or options.engine != "torch"),
            f"--model, --set and --engine go with a checkpoint, which {name} is not",
        )
        agent = remote_agent(name, robot) if options.remote else Agent.named(name)
        return agent, robot, {"version": None, "sha256": None}
    file = policy_file(policy_path(name)).absolute()  # Once, since a run may be training on.
    policy = opening.open(file)
    if options.engine == "onnx" and not policy.graph:
        from navol.runtime.export import with_graph

        policy = with_graph(policy)
    identity = {"version": policy.description.version, "sha256": file_digest(file)}
    return Agent.of(policy, options.engine), policy.description.robot, identity


def _conditions(name: str) -> EvaluationConditions:
    require(
        name in CONDITIONS or Path(name).is_file(),
        f"conditions {name!r} are neither a file nor {', '.join(CONDITIONS)}",
    )
    return CONDITIONS.get(name) or parse(EvaluationConditions, read_yaml(Path(name)), name)


def _run(options: Options, evaluation: Evaluation) -> Iterator[list[Result]]:
    pending, backend = episode_batches(_suite(options, evaluation.robot), options.together), evaluation.backend
    if options.address:
        return run_on_cluster(evaluation, pending, options.address)
    alone = backend.gpu or backend.traits.loads_slowly or options.remote
    require(not backend.gpu or options.workers in (None, 1), "a GPU takes one worker: give --device cpu, or --address")
    return run_here(evaluation, pending, options.workers or (1 if alone else len(os.sched_getaffinity(0))))


def _suite(options: Options, robot: Robot) -> Suite:
    if not options.scenes:
        return generated_suite(robot.footprint, options.count)
    on_blocked = (
        (lambda fault: warn(f"Driven all the same: {fault}")) if PROTOCOLS[options.protocol].published else None
    )
    chosen = options.scenes, options.episodes, options.reading, robot.footprint, options.count, options.episode_seed
    return file_suite(*chosen, on_blocked, options.lengths)


def _counted(batches: Iterable[list[Result]]) -> Iterator[Result]:
    """Shows progress on a terminal. A spinner would need a thread, which must not run while workers are forked."""
    done = 0
    for result in chain.from_iterable(batches):
        done += len(result.outcomes)
        if sys.stderr.isatty():
            print(f"{done:,} episodes", end="\r", file=sys.stderr)
        yield result
