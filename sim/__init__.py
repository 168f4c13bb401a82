"""The `Simulator` interface and the simulators behind it."""
