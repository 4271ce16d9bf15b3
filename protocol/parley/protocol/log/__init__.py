"""The audit log as a transparency log, without storage or network. See docs/audit.md.

`merkle` is RFC 9162; `notes`, `checkpoints` and `proofs` are C2SP's signed-note, tlog-checkpoint
and tlog-proof. `entries` says what a leaf holds, and `evidence` what a fault's finder hands over.
"""
