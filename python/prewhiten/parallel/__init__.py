"""How work is shared out. Nothing here knows any algebra."""

from prewhiten.parallel.threads import single_threaded_blas, thread_count

__all__ = ["single_threaded_blas", "thread_count"]
