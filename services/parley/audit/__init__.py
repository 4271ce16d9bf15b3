"""The auditor's daemon."""
