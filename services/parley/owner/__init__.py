"""An owner's daemon, and the records that its person works with."""

from parley.owner.daemon import run_owner
from parley.owner.messaging import apprise_hook, notify_hook
from parley.owner.notices import Hook, command_hook
from parley.owner.policy import DEFAULT_PER_HOUR, Policy, TopicPolicy

__all__ = [
    "DEFAULT_PER_HOUR",
    "Hook",
    "Policy",
    "TopicPolicy",
    "apprise_hook",
    "command_hook",
    "notify_hook",
    "run_owner",
]
