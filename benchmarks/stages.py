"""The share of true characters that some candidate still covers after each stage of swt_crf."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np
import torch

import scenetext_torch
from scenetext_torch.data.sets import DATA_SETS
from scenetext_torch.inference.detector import DetectOptions
from scenetext_torch.training.matching import NOTHING, count_characters, match


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("data"))
    parser.add_argument("--checkpoint", default="swt_crf")
    options = parser.parse_args()
    model = scenetext_torch.load(options.checkpoint)
    for name in ("icdar2003", "icdar2013"):
        alive: Counter[str] = Counter()
        counts: Counter[str] = Counter()
        photographs, characters = DATA_SETS[name].test(options.data / name), 0
        for item in photographs.items:
            sample = item.load()
            pool = model.propose([model.prepare(sample.image)])
            first, last = model.infer(pool.candidates, 1), model.infer_with_recovery(pool)[1]
            words = model.find_words(last, (), DetectOptions())
            stages = {
                "proposals": first.candidates,
                "first inference, over τ": first.candidates[
                    first.log_odds > model.decisions.characterness
                ],
                "support rule": first.candidates[model.detected(first)],
                "recovery's pool": last.candidates,
                "second inference": last.candidates[model.detected(last)],
                "reported words": last.candidates[
                    torch.from_numpy(
                        np.concatenate([np.zeros(0, int), *(word.rows for word in words)])
                    )
                ],
            }
            characters += count_characters(sample.truth)
            for stage, candidates in stages.items():
                alive[stage] += len(
                    np.setdiff1d(match(candidates, sample.truth).character, NOTHING)
                )
                counts[stage] += len(candidates)
        print(f"{name}: {characters} characters")
        for stage, count in counts.items():
            print(
                f"  {stage:26}{alive[stage] / characters:6.3f}{count / len(photographs):6.0f} each"
            )


if __name__ == "__main__":
    main()
