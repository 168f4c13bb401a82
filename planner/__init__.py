"""The privileged expert, which uses the true map: cost-to-go fields, expert paths, path scores and episodes."""
