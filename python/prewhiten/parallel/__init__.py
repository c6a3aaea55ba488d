"""How work is shared out. Nothing here knows any algebra."""

from prewhiten.parallel.launch import Communicator, local_team, with_team
from prewhiten.parallel.team import Job, Loader, Part, Task, Team
from prewhiten.parallel.threads import single_threaded_blas

__all__ = [
    "Communicator",
    "Job",
    "Loader",
    "Part",
    "Task",
    "Team",
    "local_team",
    "single_threaded_blas",
    "with_team",
]
