"""Files and generators to `Scene`, and the walkable floor of one."""
