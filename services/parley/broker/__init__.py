"""Finds, configures and runs nats-server for one group."""
