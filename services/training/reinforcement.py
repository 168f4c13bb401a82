"""A run that learns by PPO, in one process."""

import time

import numpy as np
import torch

from navol.actors.environment import VectorEnvironment
from navol.actors.ppo_environment import PpoEnvironment
from navol.actors.report import ChunkReport
from navol.actors.training_rollout import TRAINING_RULES
from navol.learner.ppo import PpoLearner
from navol.services.training.in_process import lazy_validation, validate_if_due
from navol.services.training.run import Run
from navol.text import say


def train_by_reinforcement(run: Run) -> None:
    settings, rollout, model = run.settings, run.settings.rollout, run.policy.model()
    assert settings.epochs
    torch.set_num_threads(1)
    gpus = torch.cuda.device_count()
    backend, device = settings.backend(settings.acts_on(gpus)), "cuda" if settings.learns_on(gpus) else "cpu"
    say(f"Roles: PPO ({device}), taking turns with the simulator in this process")
    seed = int(np.random.default_rng([settings.seed, run.new_number()]).integers(2**31))
    world = model.robot, run.scenes, backend, model.sensors, rollout, TRAINING_RULES
    robots = PpoEnvironment(VectorEnvironment(rollout.environments, *world, autoreset_mode="Disabled"), model, seed)
    learner = PpoLearner(run.schedule.learner, run.state, robots, rollout.chunk_steps, settings.epochs, seed, device)

    validation = lazy_validation(run, backend)
    validate_if_due(run, validation, last=False)
    run.actors = 1
    while not run.ending:
        robots.report, began = ChunkReport(run.policy.description.version), time.perf_counter()
        round = learner.train(run.progress)
        robots.report.seconds["ppo"] = time.perf_counter() - began
        run.record_chunk(0, robots.report, 0)
        run.publish(round)
        validate_if_due(run, validation, last=False)
        run.tick()
    validate_if_due(run, validation, last=True)
