"""How much of a photograph's time lies outside torch's operations, for `speed.py`.

On a GPU that stays with the host. So does launching the operations, which this cannot time.
"""

from collections.abc import Callable, Sequence
from itertools import batched
from time import perf_counter
from typing import Any

from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.overrides import TorchFunctionMode

from scenetext_torch.inference.detector import Detector

BATCH = 16


class TorchClock(TorchFunctionMode):
    seconds = 0.0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        start = perf_counter()
        result = func(*args, **kwargs or {})
        self.seconds += perf_counter() - start
        return result


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    start = perf_counter()
    result = work()
    return perf_counter() - start, result


def stages(model: Detector, images: Sequence[Tensor]) -> dict[str, float]:
    """Seconds in all. The rest includes the clock's own cost."""
    with threadpool_limits(1):
        preparing, prepared = timed(lambda: [model.prepare(image) for image in images])
        model.detect(prepared[:BATCH])
        with TorchClock() as clock:
            total, _ = timed(lambda: [*map(model.detect, batched(prepared, BATCH))])
    return {
        "resizing, which workers can do": preparing,
        "inside torch's operations": clock.seconds,
        "the rest": total - clock.seconds,
    }
