"""Isaac Lab behind the `Simulator` interface. Nothing of Isaac is imported until such a simulator is made."""
