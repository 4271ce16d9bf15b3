"""The console: a member's own pages, served on loopback. See docs/console.md."""
