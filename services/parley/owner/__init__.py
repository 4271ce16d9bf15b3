"""An owner's daemon, and the records that its person works with."""

from parley.owner.daemon import run_owner
from parley.owner.policy import Policy, TopicPolicy

__all__ = ["Policy", "TopicPolicy", "run_owner"]
