"""Times prediction, stage by stage, beside RapidOCR. Rivals take turns on each decoded image."""

import argparse
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import scenetext_torch
from scenetext_torch.data.sets import DATA_SETS

STAGES = {
    "swt_crf": ("prepare", "propose", "judge", "recover", "lines"),
    "context_crf": ("prepare", "_look", "search", "judge", "lines"),
}
LABELS = {"_look": "network", "search": "candidates and recognition"}


def time_stages(model: Any, seconds: Counter[str]) -> None:
    """Wraps the model's stages. A stage's time leaves out the stages that it calls."""
    inner = [0.0]

    def timed(name: str, stage: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            inner.append(0.0)
            start = time.perf_counter()
            result = stage(*arguments)
            spent = time.perf_counter() - start
            seconds[f"{model.name}: {LABELS.get(name, name)}"] += spent - inner.pop()
            inner[-1] += spent
            return result

        return call

    for name in STAGES[model.name]:
        setattr(model, name, timed(name, getattr(model, name)))


def peak_memory(name: str, paths: list[Path]) -> None:
    for _ in scenetext_torch.load(name).stream(paths):
        pass
    print(f"{name}: peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--every", type=int, default=4, help="take every Nth test photograph")
    parser.add_argument("--memory", choices=STAGES, help="only measure this model's memory")
    options = parser.parse_args()
    photographs = DATA_SETS["icdar2003"].test(options.data / "icdar2003").items[:: options.every]
    if options.memory:
        return peak_memory(options.memory, [item.path for item in photographs])
    # A child inherits its parent's peak, so these run before this process has grown.
    for name in STAGES:
        subprocess.run([sys.executable, *sys.argv, "--memory", name], check=True)

    from peer import Peer, bgr

    seconds: Counter[str] = Counter()
    rivals: dict[str, Any] = {
        "RapidOCR, defaults": Peer(tuned=False),
        "RapidOCR, tuned": Peer(tuned=True),
    }
    for name in STAGES:
        model = scenetext_torch.load(name)
        time_stages(model, seconds)
        rivals[name] = model.predict
    for turn, item in enumerate([photographs[0], *photographs]):
        if turn == 1:  # The first turn only warms up.
            seconds.clear()
        image = item.load().image
        for name, run in rivals.items():
            given = image if name in STAGES else bgr(image)
            time.sleep(0.05)  # The last rival's threads spin for a while after their work.
            start = time.perf_counter()
            run(given)
            seconds[name] += time.perf_counter() - start

    print(f"{len(photographs)} photographs, one at a time, on {torch.get_num_threads()} threads")
    for name in sorted(seconds):
        peers = [peer for peer in rivals if peer not in STAGES and name in STAGES]
        ratios = "".join(f"  {seconds[peer] / seconds[name]:.2f}× {peer}" for peer in peers)
        print(f"{name:42}{1000 * seconds[name] / len(photographs):7.1f} ms{ratios}")
    return None


if __name__ == "__main__":
    main()
