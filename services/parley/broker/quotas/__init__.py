"""Holds back a member that writes junk, or that would fill the disk.

The broker counts beside the streams, so no decision waits for it. It names a writer only on the
server's own word: a slot that only one member may write, or the account that a proposal came from.
"""
