"""The readers of each file format. They return what a file holds, and interpret nothing."""
