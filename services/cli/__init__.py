"""The `navol` command, with a module for each of its subcommands."""
