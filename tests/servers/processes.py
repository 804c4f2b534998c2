import psutil


def is_running(pid):
    """A zombie has ended: whether an orphan is reaped is up to the machine's init."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
