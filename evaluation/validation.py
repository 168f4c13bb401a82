"""Scoring versions while they are trained."""

from navol.actors.backend import Backend
from navol.evaluation.evaluate import Entrant, drive
from navol.evaluation.scores import summarise
from navol.evaluation.suites import validation_suite
from navol.policy.checkpoint import Checkpoint


def validate(policy: Checkpoint, count: int, backend: Backend) -> dict[str, float]:
    """Scores on the same episodes every time, in buildings that neither training nor the benchmark uses."""
    robot = policy.description.robot
    episodes = [episode for scene in validation_suite(robot.footprint, count) for episode in scene]
    if not episodes:
        return {}
    scores = summarise(drive(Entrant.of(policy.model()), episodes, robot, backend=backend), robot.max_speed)
    return {name: scores[name] for name in ("success", "clean_success", "spl")}
