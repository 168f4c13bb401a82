"""A run's policies in Ray's object store, each put there once however many actors read it."""

import ray

from navol.policy.checkpoint import Checkpoint


class WeightCache:
    def __init__(self, first: Checkpoint) -> None:
        self.whole: ray.ObjectRef = ray.put(first)
        """The policy that an actor builds its model from. No later version has other frozen weights."""
        self.whole_version = first.description.version
        self._newest: dict[int, ray.ObjectRef] = {}

    def trained_part(self, policy: Checkpoint) -> ray.ObjectRef:
        version = policy.description.version
        if version not in self._newest:
            self._newest = {version: ray.put(policy.trained_part())}
        return self._newest[version]
