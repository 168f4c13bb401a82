"""Training in one process: collect a chunk, learn what it allows, and again."""

from collections.abc import Callable
from functools import cache, partial

import pyarrow as pa
import torch

from navol.actors.backend import Backend
from navol.actors.collector import Collector
from navol.evaluation.validation import Validation
from navol.learner.group import Group
from navol.learner.learner import Learner
from navol.services.training.run import Run
from navol.text import say


def train_in_process(run: Run) -> None:
    settings, schedule = run.settings, run.schedule.learner
    torch.set_num_threads(1)
    gpus = torch.cuda.device_count()
    group, backend = Group(gpu=settings.learns_on(gpus)), settings.backend(settings.acts_on(gpus))
    say(f"Roles: one actor ({backend.device}) and one learner ({group.device}), taking turns in this process")
    collector = Collector(
        settings.rollout,
        run.policy,
        run.scenes,
        backend,
        settings.seed,
        run.new_number(),
        settings.teaching,
        run.teachers,
    )
    collector.warm_up()
    replay = run.new_replay(settings.seed)()
    learner = Learner(schedule, run.state, settings.seed, group)

    validation = lazy_validation(run, backend)

    def fetch() -> pa.RecordBatch | None:
        run.tick()  # A large model may take minutes over one chunk's updates.
        return None if run.stop_signal else replay.sample(schedule.block, learner.place())

    validate_if_due(run, validation, last=False)
    run.actors = 1
    while not run.ending:
        batch, report = collector.collect(run.policy.trained_part())
        run.record_chunk(0, report, replay.add(run.new_number(), batch))
        while round := learner.train(fetch, run.progress):
            run.publish(round)
        validate_if_due(run, validation, last=False)
        run.tick()
    if round := learner.train(lambda: None, run.progress, last=True):
        run.publish(round)
    validate_if_due(run, validation, last=True)


def lazy_validation(run: Run, backend: Backend) -> Callable[[], Validation]:
    """Its episodes are drawn when they are first needed, and then kept."""
    robot, episodes = run.policy.description.robot, run.settings.validation.episodes
    return cache(partial(Validation, robot, episodes, backend, run.scenes))


def validate_if_due(run: Run, validation: Callable[[], Validation], last: bool) -> None:
    """A stop leaves what is due until the last weights have been saved."""

    def interrupted() -> bool:
        return run.hurried if last else run.stop_signal is not None

    if last:
        run.announce_last_validation()
    while not interrupted() and (policy := run.to_validate(last)):
        validation().begin(policy, run.gains.lacks_baseline)
        while (trials := validation().advance()) is None:
            if interrupted():
                return
        run.record_validation(trials)
