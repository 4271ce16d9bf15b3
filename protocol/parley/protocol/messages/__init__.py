"""What members sign and encrypt.

`shapes` holds unverified messages. Every type named `Verified…` comes only from a function that
checked it against the caller's own group file, or that made it with the caller's own key.
"""
