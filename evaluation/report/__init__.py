"""One HTML file that shows how a policy was trained, how it scored, and why it failed."""
