"""The two decoding loops, and the feeds that choose the next input."""
