"""What every long-running member shares: logs, a database, metrics and an orderly stop."""
