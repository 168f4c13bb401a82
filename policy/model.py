"""`navol.Model`: a policy that learns by imitation. Nothing outside a model branches on which one it is.

A model has three parts, each with its own base class:

- `Preprocessing` (preprocessing.py), in NumPy: `sensors` and `new_memory`;
- `Network` (network.py), in torch: `propose`;
- `Model` (here): `labels` and the loss, `forward`.

A model of your own is one subclass of `Model` that has those five, and `Settings` if it needs any.
"""

from abc import abstractmethod

from navol.arrays import Rows
from navol.policy.network import Network, Tensors


class Model(Network):
    labels: tuple[str, ...] = ("expert", "paths", "safety", "regret")
    """The planner's labels that `forward` reads, and that replay therefore stores."""

    @abstractmethod
    def forward(self, batch: Tensors) -> Tensors:
        """The named losses of a batch. The learner minimises their sum.

        A batch holds the stored features and the `labels`, which are chosen from:

        - `expert` (N, H, 2): the path to imitate;
        - `paths` (N, P, H, 2): other paths, for a critic to learn from;
        - `safety` and `regret` (N, P): how clear those stay of obstacles, and the progress that they lose;
        - `gaps` (N, 1 + P, H): metres between the body and obstacles, along the expert's path and then the others;
        - `remaining` (N,): metres left on the expert's route.
        """

    def to_store(self, features: Rows) -> Rows:
        """The features in the form in which replay keeps them, such as in half precision."""
        return features
