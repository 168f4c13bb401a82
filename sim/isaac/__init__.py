"""Isaac Lab behind the `Simulator` interface. Only `world` imports it, and only when a world is built."""
