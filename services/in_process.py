"""Training in one process: collect a chunk, learn what it allows, and again."""

import pyarrow as pa
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.evaluation.validation import validate
from navol.learner.group import Group
from navol.learner.learner import Learner
from navol.services.display import say
from navol.services.run import Run


def train_in_process(run: Run) -> None:
    settings, schedule = run.settings, run.settings.schedule
    torch.set_num_threads(1)
    gpus = torch.cuda.device_count()
    group, backend = Group(gpu=settings.learns_on(gpus)), settings.backend(settings.acts_on(gpus))
    say(f"Roles: one actor ({backend.device}) and one learner ({group.device}), taking turns in this process")
    collector = Collector(
        settings.rollout, run.policy, run.scenes, backend, settings.seed, run.new_number(), settings.teaching
    )
    collector.warm_up()
    replay = run.new_replay(settings.seed)()
    learner = Learner(schedule, run.state, settings.seed, group)

    def fetch() -> pa.RecordBatch | None:
        run.tick()  # A large model may take minutes over one chunk's updates.
        return None if run.stop_signal else replay.sample(schedule.block, learner.place())

    run.actors = 1
    while not run.ending:
        batch, report = collector.collect(run.policy.trained_part())
        run.record_chunk(0, report, replay.add(run.new_number(), batch))
        while round := learner.train(fetch, run.progress):
            run.publish(round)
        validate_if_due(run, backend, last=False)
        run.tick()
    if round := learner.train(lambda: None, run.progress, last=True):
        run.publish(round)
    validate_if_due(run, backend, last=True)


def validate_if_due(run: Run, backend: Backend, last: bool) -> None:
    if policy := run.to_validate(last):
        run.record_validation(policy, validate(policy, run.settings.validation.episodes, backend))
