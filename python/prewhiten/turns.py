"""Settings that belong to the whole process: filters on warnings and logs, Matplotlib's style."""

import os
import threading

__all__ = ["process_settings"]

# Whoever changes one for a while holds this, or overlapping threads would restore each other's
# changes. There is one lock for all, since Matplotlib itself changes the filters on warnings.
process_settings = threading.RLock()

# A fork waits, so that the child has the caller's settings and no lock without an owner.
os.register_at_fork(
    before=process_settings.acquire,
    after_in_parent=process_settings.release,
    after_in_child=process_settings.release,
)
