import typing
from dataclasses import is_dataclass

from navol.policy.training_defaults import TrainingDefaults
from navol.services.training.settings import TrainSettings


def types_of(kind):
    for name, hint in typing.get_type_hints(kind).items():
        (inner, *_) = typing.get_args(hint) or [hint]
        if is_dataclass(inner):
            yield from ((f"{name}.{part}", found) for part, found in types_of(inner))
        else:
            yield name, inner


def test_every_default_is_a_setting_of_training_with_the_same_type():
    defaults = dict(types_of(TrainingDefaults))
    assert defaults["learner.batch_size"] is int and defaults.items() <= dict(types_of(TrainSettings)).items()
