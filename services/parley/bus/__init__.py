"""The only package that knows subjects, streams and nats-py. Nothing that it hands out is verified."""
