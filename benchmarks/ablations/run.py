"""Train and score the runs of a study, and write its table and its plot. The same command again resumes."""

import hashlib
import json
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tyro
import yaml
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from navol.errors import NavolError, require
from navol.evaluation.compare import compare
from navol.files import make_folder
from navol.policy.versions import version_path
from navol.services.cli import evaluate, train
from navol.services.run_files import read_history
from navol.settings import overlay, parse, read_yaml

_STUDY = Path(__file__).with_name("study.yaml")
_CURVE_SHARES = (0.04, 0.1, 0.25, 0.5, 1.0)
"""The fractions of the training budget at which versions are scored for the learning curves."""
_CURVE_OPTIONS = ["--count", "6"]
_COLUMNS = {"success": "success, %", "clean_success": "clean success, %", "spl": "SPL, %"}


@dataclass(frozen=True)
class Study:
    seeds: tuple[int, ...]
    shared: dict[str, Any]
    runs: dict[str, dict[str, Any]]
    groups: dict[str, dict[str, str]]
    curves: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """One seed of a run, or of a policy that needs no training, with all of its evaluations."""

    study: Study
    name: str
    seed: int
    out: Path

    @property
    def config(self) -> str:
        settings = overlay(self.study.shared, self.study.runs[self.name]) if self.name in self.study.runs else {}
        return yaml.safe_dump(_expanded(settings))

    @property
    def folder(self) -> Path:
        """The run's folder. Its name has a digest of the settings, so a run with other settings is never reused."""
        return self.out / f"{Path(self.name).name}-{_digest(self.config)}" / f"seed{self.seed}"

    def scores(self, options: list[str], version: int | None = None) -> Path:
        return self.folder / f"scores-{_digest([options, version])}"

    def milestones(self) -> list[dict[str, Any]]:
        history = [status for status in read_history(self.folder) if status["policy_version"]]
        return [min(history, key=lambda s: abs(s["progress"] - share)) for share in _CURVE_SHARES if history]

    def run(self) -> None:
        make_folder(self.folder)
        with (self.folder / "log.txt").open("a") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        if self.name in self.study.runs:
            (config := self.folder / "config.yaml").write_text(self.config)
            if train.main(["--out", str(self.folder), "--config", str(config), "--seed", str(self.seed)]):
                raise KeyboardInterrupt
            shutil.rmtree(self.folder / "replay", ignore_errors=True)
        for options, version in self.missing():
            self._evaluate(options, version)

    def missing(self) -> list[tuple[list[str], int | None]]:
        """Return the evaluations that are still to do, each as its options and its policy version, if it has one."""
        rows = (_row_arguments(row) for rows in self.study.groups.values() for row in rows.values())
        wanted = [(options, None) for name, *options in rows if name == self.name]
        if self.name in self.study.curves.values():
            wanted += [(_CURVE_OPTIONS, status["policy_version"]) for status in self.milestones()]
        return [each for each in wanted if not (self.scores(*each) / "scores.json").exists()]

    def _evaluate(self, options: list[str], version: int | None) -> None:
        run = self.folder if version is None else version_path(self.folder, version)
        policy = str(run) if self.name in self.study.runs else self.name
        usual = f"--seed {self.seed} --workers 1 --together 8 --no-report"
        evaluate.main([policy, *usual.split(), *options, "--out", str(self.scores(options, version))])


def main(
    study: Path = _STUDY,
    out: Path = Path("runs/ablations"),
    workers: int | None = None,
    only: tuple[str, ...] = (),
) -> None:
    """Rows that need an environment variable which is not set are left out.

    Args:
        study: The runs, and the rows of the table.
        out: The folder for the runs, table.md and curves.png.
        workers: Runs at a time, each on one core. By default all cores are used.
        only: Do just these runs, and write no table.
    """
    plan, out = parse(Study, read_yaml(study), study), out.resolve()
    require(set(only) <= set(plan.runs), f"--only takes runs of the study: {', '.join(plan.runs)}")
    os.chdir(study.resolve().parent)
    for rows in plan.groups.values():
        for label in [label for label, row in rows.items() if "$" in os.path.expandvars(row)]:
            print(f"Left out, as a variable is not set: {rows.pop(label)}")
    used = {_row_arguments(row)[0] for rows in plan.groups.values() for row in rows.values()}
    require(used >= {*plan.curves.values()}, f"{study}: a run under curves must have a row too")
    # Policies that need no training go first, so that a misspelt name fails before hours of training.
    names = only or sorted(used - set(plan.runs)) + [name for name in plan.runs if name in used]
    with ProcessPoolExecutor(workers or len(os.sched_getaffinity(0)), max_tasks_per_child=1) as pool:
        jobs = {pool.submit(job.run): job for name in names for job in _jobs(plan, name, out) if job.missing()}
        try:
            for done, future in enumerate(as_completed(jobs), 1):
                future.result()
                print(f"{done} of {len(jobs)}: {jobs[future].folder}", flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    if not only:
        (out / "table.md").write_text(table := "".join(f"{line}\n" for line in _table(plan, out)))
        print(table)
        if plan.curves:
            _plot(plan, out).savefig(out / "curves.png", dpi=110)


def _table(study: Study, out: Path) -> Iterator[str]:
    yield f"| | {' | '.join(_COLUMNS.values())} | change in clean success | change in SPL |"
    yield "|---" * 6 + "|"
    for title, rows in study.groups.items():
        folders = {
            label: [job.scores(options) for job in _jobs(study, name, out)]
            for label, (name, *options) in zip(rows, map(_row_arguments, rows.values()), strict=True)
        }
        if not folders:
            continue
        yield f"| **{title}** |" + " |" * 5
        for row in compare(folders):
            means = [_with_interval(row[name], row["intervals"][name], "") for name in _COLUMNS]
            changes = [row["changes"][name] if row["changes"] else None for name in ("clean_success", "spl")]
            cells = [_with_interval(change["mean"], change["interval"], "+") if change else "" for change in changes]
            yield f"| {' | '.join([row['name'], *means, *cells])} |"


def _with_interval(mean: float, interval: list[float], sign: str) -> str:
    return "{} ({} to {})".format(*(f"{100 * value:{sign}z.1f}" for value in (mean, *interval)))


def _plot(study: Study, out: Path) -> Figure:
    figure = Figure((9, 3.2), layout="constrained")
    by_steps, by_time = figure.subplots(1, 2, sharey=True)
    for colour, (label, name) in enumerate(study.curves.items()):
        for number, job in enumerate(_jobs(study, name, out)):
            points = job.milestones()
            files = (job.scores(_CURVE_OPTIONS, point["policy_version"]) / "scores.json" for point in points)
            success = [100 * json.loads(file.read_bytes())["success"] for file in files]
            for axes, column in ((by_steps, "labelled_steps"), (by_time, "seconds")):
                axes.plot([p[column] for p in points], success, f"C{colour}o-", label=None if number else label)
    by_steps.set(xlabel="simulated steps", ylabel="success, %", ylim=(-2, 100), xlim=0)
    by_steps.xaxis.set_major_formatter(EngFormatter())
    by_time.set(xlabel="seconds on one core", xlim=0)
    by_time.legend(title="a line for each seed")
    return figure


def _jobs(study: Study, name: str, out: Path) -> list[Job]:
    return [Job(study, name, seed, out) for seed in study.seeds]


def _row_arguments(row: str) -> list[str]:
    """Split a row of the study into a run's name and the options of `navol evaluate`.

    A no-break space inside a row is valid YAML, so `read_yaml` accepts it. Here it separates words like a plain space.
    """
    return _expanded(shlex.split(row.replace("\N{NO-BREAK SPACE}", " ")))


def _expanded(data: Any) -> Any:
    """Return plain data with the environment variables in its strings replaced by their values."""
    if isinstance(data, dict):
        return {name: _expanded(value) for name, value in data.items()}
    if isinstance(data, list):
        return [_expanded(value) for value in data]
    return os.path.expandvars(data) if isinstance(data, str) else data


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:8]


if __name__ == "__main__":
    try:
        tyro.cli(main)
    except NavolError as error:
        sys.exit(f"ablations: {error}")
