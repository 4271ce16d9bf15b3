"""One decision from its proposal to a confirmed outcome. Start with `procedure`."""
