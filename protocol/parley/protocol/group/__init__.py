"""Who is in a group: keys, cards, the dated group file and changes to it."""
