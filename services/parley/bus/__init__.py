"""The only package that knows subjects, streams and nats-py. It verifies nothing."""
