import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from navol.errors import NavolError
from navol.services.cluster.resource_plan import plan_resources
from navol.services.training.settings import TrainSettings


@pytest.mark.parametrize(
    ("options", "gpus", "expected"),
    [
        ({}, 8, (63, 0, 1)),
        ({"simulator": "isaac", "learners": 2}, 8, (6, 1, 1)),
        ({"simulator": "isaac", "learners": 2, "actors": 12}, 8, (12, 0.5, 1)),
        ({"simulator": "isaac", "learners": 8}, 8, (8, 0.4, 0.6)),
        ({"simulator": "isaac", "actors": 3}, 1, (3, 0.1333, 0.6)),
        ({"simulator": "isaac", "device": "cpu", "actor_gpus": 0.5}, 8, (63, 0, 0)),
        ({"simulator": "isaac"}, 0, (63, 0, 0)),
        ({"actor_gpus": 0.25, "learner_gpus": 0.5}, 2, (6, 0.25, 0.5)),
    ],
)
def test_actors_take_what_the_learner_leaves(options, gpus, expected):
    resources = plan_resources(TrainSettings(**options), 64, gpus)
    assert (resources.actors, resources.actor_gpus, resources.learner_gpus) == expected


@pytest.mark.parametrize(
    ("options", "gpus", "complaint"),
    [
        ({"actor_gpus": 0.5}, 0, "there are none"),
        ({"actor_gpus": 0.5}, 1, "do not fit"),
        ({"actor_gpus": 0.6, "actors": 3}, 3, "do not fit"),
        ({"simulator": "isaac", "learner_gpus": 1}, 1, "leaves no GPU"),
        ({"learners": 2, "learner_gpus": 0.5}, 2, "cannot use one GPU"),
    ],
)
def test_shares_that_could_never_be_scheduled_are_refused(options, gpus, complaint):
    with pytest.raises(NavolError, match=complaint):
        plan_resources(TrainSettings(**options), 64, gpus)


@settings(max_examples=200)
@given(st.integers(1, 8), st.integers(0, 8), st.none() | st.integers(1, 40))
def test_every_actor_finds_room_on_one_gpu(learners, spare, actors):
    resources = plan_resources(TrainSettings(simulator="isaac", learners=learners, actors=actors), 64, learners + spare)
    free = [1 - resources.learner_gpus] * learners + [1.0] * spare
    for _ in range(resources.actors):
        free[free.index(max(free))] -= resources.actor_gpus
    assert resources.actor_gpus > 0 and min(free) > -1e-9
    assert resources.actors_on({"CPU": 64, "GPU": learners + spare}) == resources.actors
