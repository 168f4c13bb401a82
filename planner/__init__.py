"""What only the map can tell: cost-to-go fields, expert paths, path scores and episodes."""
