"""Training on Ray. Nothing outside this package imports it.

Each actor adds only what the wire needs to a class that knows nothing of Ray, and has a module of its own, so that its
process imports no more than it uses. Actors build their role in `start`, not in `__init__`, so that a failure arrives
as the error that it is. They return results and never `put` them: the supervisor then owns what outlives the actor.
"""
