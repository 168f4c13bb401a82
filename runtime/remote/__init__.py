"""A robot's link to a training service, from which it takes newer weights."""
