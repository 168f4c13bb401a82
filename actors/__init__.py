"""The rollout loop that training and evaluation share, its drivers, and labelled chunks."""
