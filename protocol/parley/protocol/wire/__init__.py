"""The networked protocol, without the network: what members sign, encrypt and check.

`messages` holds unverified shapes. Every type named `Verified…` comes only from a function that
checked it against the caller's own group file, or that made it with the caller's own key.
"""
