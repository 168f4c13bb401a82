"""The bounded Arrow buffer between the actors and the learner."""
