"""An owner's daemon, and the records that its person works with."""

from parley.owner.daemon import run_owner
from parley.owner.notices import command_hook
from parley.owner.policy import DEFAULT_PER_HOUR, Policy, TopicPolicy

__all__ = ["DEFAULT_PER_HOUR", "Policy", "TopicPolicy", "command_hook", "run_owner"]
