"""Backs up any `--data` folder while it is in use, and restores it."""

from parley.backup.container import Manifest
from parley.backup.restoring import restore
from parley.backup.taking import back_up

__all__ = ["Manifest", "back_up", "restore"]
