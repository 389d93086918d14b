"""How many cores there are to work with."""

MAX_THREADS = 1024


def allowed_cores() -> int:
    """Those that the process's affinity and its container's quota allow. `os.cpu_count` knows of neither."""
    from loky import cpu_count

    return int(cpu_count())
