"""NavDP's HTTP protocol, from both ends."""
