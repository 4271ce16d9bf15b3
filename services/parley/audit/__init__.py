"""Those who follow decisions: the auditor, and any member's own copy of the audit log."""
