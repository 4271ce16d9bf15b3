"""Locks between processes. They last until the file is closed, or its process dies."""


def try_lock(descriptor: int) -> bool:
    """False if another has the lock."""
    import fcntl  # only hosting takes locks, and a member's commands load this on Windows too

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
