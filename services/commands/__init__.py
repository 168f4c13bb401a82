"""One module for each command: its `Options`, and `main`, which takes the arguments."""
