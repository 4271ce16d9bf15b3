"""The whole protocol in one process, with no broker: one seed gives one schedule of faults."""
