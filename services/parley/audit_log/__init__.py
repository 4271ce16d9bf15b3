"""Any member's own copy of the audit log, and the checks of the broker against it."""
