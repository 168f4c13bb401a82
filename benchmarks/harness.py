"""NavDP's harness, rebuilt: python benchmarks/harness.py [POLICY] [EPISODES IN EACH BUILDING]

A Dingo with no odometry sends frames over HTTP, and the paper's MPC follows the paths that come back. The buildings,
rules and scores are those of the suite `generated`. Unlike the harness, the simulator waits for each answer.
"""

import sys

import numpy as np
from speed.paper_mpc import JUDGED, STEPS, Ipopt

from navol.actors.rollout import Rollout
from navol.evaluation.evaluation import CONDITIONS
from navol.evaluation.scores import summarise
from navol.evaluation.suites import generated_suite
from navol.policy.checkpoint import Checkpoint
from navol.policy.versions import policy_path
from navol.robot.settings import PRESETS
from navol.runtime.engines import load_engine
from navol.services.http.client import remote_agent
from navol.services.http.server import http_server

ROBOTS, STRIDE = 8, 0.15


def reference(path: np.ndarray) -> np.ndarray:
    """The points that the MPC chases: one for each `STRIDE` metres, after the point that is nearest to the robot."""
    dense = np.interp(np.linspace(0, len(path) - 1, 1200), np.arange(len(path)), path @ [1, 1j])
    dense = dense[np.abs(dense).argmin() :]
    along = np.abs(np.diff(dense, prepend=dense[0])).cumsum()
    points = dense[along.searchsorted(STRIDE * np.arange(1, len(JUDGED) + 1)).clip(max=len(dense) - 1)]
    return np.column_stack([points.real, points.imag])


def main(policy: str = "pretrained", count: str = "6") -> None:
    robot, outcomes = PRESETS["dingo"], []
    episodes = [episode for scene in generated_suite(robot.footprint, int(count)) for episode in scene]
    with http_server(0, load_engine(Checkpoint.load(policy_path(policy)).adapted(robot)), 0) as url:
        agent = remote_agent(url, robot)
        rollout = Rollout(
            iter(episodes), robot, agent.sensors, agent.horizon, ROBOTS, conditions=CONDITIONS["no-odometry"]
        )
        client, trackers = agent.new_driver(rollout), [Ipopt() for _ in range(ROBOTS)]
        while rollout.active.any():
            paths, commands = client.plan(rollout.observe()).waypoints, np.zeros((ROBOTS, 2))
            for slot in np.flatnonzero(rollout.active):
                commands[slot] = trackers[slot](reference(paths[slot])).reshape(2, STEPS)[:, 1]  # As the harness does.
            for slot, outcome in rollout.step(commands).items():
                outcomes.append(outcome)
                rollout.begin(slot)
    scores = summarise(outcomes, robot.max_speed)
    print(f"{len(outcomes)} episodes:", ", ".join(f"{n} {scores[n]:.3f}" for n in ("success", "clean_success", "spl")))


if __name__ == "__main__":
    main(*sys.argv[1:])
