"""What the owner, the coordinator and the auditor share as daemons."""
