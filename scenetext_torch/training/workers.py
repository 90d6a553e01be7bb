"""How data loaders start their workers."""

import sys
from typing import Any


def worker_options(workers: int) -> dict[str, Any]:
    """For a `DataLoader`. On Linux they are forked, which Python no longer does by default.

    Its fork server would copy a data set into every worker, and refuses one of many tensors.
    """
    context = "fork" if workers and sys.platform == "linux" else None
    return {"num_workers": workers, "multiprocessing_context": context}
