"""A store of its own, filled and kept moving by the simulator."""
