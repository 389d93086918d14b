"""A rank that `s2s train` starts beside itself. It takes its job from standard input."""

import os
import pickle
import sys
import threading
from contextlib import suppress

from s2s_cli.allocator import collector_paused
from s2s_cli.errors import UserError

with collector_paused():
    import torch._dynamo  # noqa: F401  optimisers import it, which takes a second that is free now

    from s2s_cli.training.job import follow


def _end_with_the_leader() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    with suppress(EOFError, BrokenPipeError, UserError):  # the leader has ended, or reports the same error
        job, ranks, meeting = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_end_with_the_leader, daemon=True).start()
        print("ready", flush=True)
        with ranks.joined(job.hardware(ranks).device, meeting):
            follow(job, ranks)
