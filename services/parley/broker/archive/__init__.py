"""Moves old decisions from the streams to a file, and serves them from there. It holds no key."""
