"""`navol identify`: fits a robot's dynamics to a log of its driving."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tyro
import yaml
from matplotlib.figure import Figure

from navol.errors import require
from navol.files import replacing, write_atomically
from navol.robot.drive_log import COLUMNS, DriveLog, read_log
from navol.robot.identify import AXES, Fit, identify
from navol.robot.settings import load_robot
from navol.services.cli.arguments import parse_arguments
from navol.services.outputs import check_output, signature
from navol.settings import plain
from navol.text import say

_PLOTTED_SECONDS = 60.0


@dataclass(frozen=True)
class Options:
    """Fit a robot's response to a log of commanded and measured velocities, and write a robot file."""

    log: tyro.conf.Positional[Path]
    """A CSV log in seconds, m/s and rad/s, with a few minutes of step changes in both speed and turn rate."""
    out: Path | None = None
    """The robot file to write. By default the log's name with .yaml."""
    robot: str = "standard"
    """A preset or a YAML file that gives everything but the dynamics."""
    picture: Path | None = None
    """A PNG file for a plot of the first minute of the fit. By default it is put beside the robot file."""
    columns: tuple[str, str, str, str, str] = COLUMNS
    """The log's column names for time, commanded speed, commanded turn rate, measured speed and measured turn rate."""


def main(arguments: list[str]) -> int:
    options = parse_arguments(Options, "identify", arguments)
    out = options.out or options.log.with_suffix(".yaml")
    picture = options.picture or out.with_name(f"{out.stem}-fit.png")
    require(out.resolve() != picture.resolve(), "--out and --picture must differ")
    check_output(out, "identify", [options.log, options.robot], _is_unedited)
    check_output(picture, "identify", [options.log, options.robot], option="--picture")
    log = read_log(options.log, options.columns)
    fit = identify(log, load_robot(options.robot))
    settings = {name: value for name, value in plain(fit.robot).items() if value not in (None, []) or name == "camera"}
    shape = settings["footprint"]
    settings["footprint"] = {
        n: v for n, v in shape.items() if v is not None and not (n == "radius" and shape["length"])
    }
    _plot(log, fit, picture)
    write_atomically(out, _signed(yaml.safe_dump(settings, sort_keys=False).encode()))

    for (name, top, unit), error in zip(AXES, np.sqrt(np.square(fit.velocities - log.velocities).mean(0)), strict=True):
        values = ", ".join(f"{key} {value:g}" for key, value in (settings[name] | {top: settings[top]}).items())
        print(f"{name}: {values}; off by {error:.3f} {unit} (root mean square)")
    if fit.robot.max_reverse_speed:
        print(f"max_reverse_speed: {fit.robot.max_reverse_speed:g} m/s")
    print(f"delay: {fit.robot.delay:g} s")
    if fit.unreached:
        print(
            f"The log never runs into {', '.join(fit.unreached)}, so these are not measured: drive harder to fit them."
        )
    say(f"Wrote {out} and {picture}")
    return 0


def _signed(text: bytes) -> bytes:
    """Return `text` below a comment with its checksum, so that a file that its owner has edited is never replaced."""
    return f"# {signature('identify')} (checksum {zlib.crc32(text):08x})\n".encode() + text


def _is_unedited(path: Path) -> bool:
    content = path.read_bytes()
    return content == _signed(content.partition(b"\n")[2])


def _plot(log: DriveLog, fit: Fit, path: Path) -> None:
    figure = Figure((12, 6), layout="constrained")
    shown = log.times <= _PLOTTED_SECONDS
    for axis, (plot, (name, _, unit)) in enumerate(zip(figure.subplots(2, sharex=True), AXES, strict=True)):
        plot.step(log.times[shown], log.commands[shown, axis], "silver", where="post", label="commanded")
        plot.plot(log.times[shown], log.velocities[shown, axis], ".", markersize=2, label="measured")
        plot.plot(log.times[shown], fit.velocities[shown, axis], linewidth=1, label="fitted")
        plot.set_ylabel(f"{name}, {unit}")
    plot.set_xlabel("seconds")
    figure.legend(*plot.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    with replacing(path) as file:
        figure.savefig(file, format="png", metadata={"Comment": signature("identify")})
