"""`scenetext score`."""

import json
import sys
import tempfile
import zipfile
from argparse import Namespace
from pathlib import Path

from scenetext_torch.data.label_files import as_lines, find_labels, pair, require
from scenetext_torch.data.labels import Labelled
from scenetext_torch.errors import InputError
from scenetext_torch.metrics.matching import WORD_PROTOCOLS, MatchCounts, count_matches
from scenetext_torch.results.tables import metrics_table


def run(options: Namespace) -> bool:
    if options.protocol not in (None, *WORD_PROTOCOLS):
        raise InputError(
            f"there is no protocol {options.protocol}; choose from {list(WORD_PROTOCOLS)}"
        )
    truth, found = _read(options.truth, ("gt_",)), _read(options.found, ("res_", "gt_", ""))
    if options.lines:
        truth = list(map(as_lines, truth))
    paired, left_over = pair(found, ((image.name, k) for k, image in enumerate(truth)))
    require("results have no truth", left_over)
    paired = {k: own.fitted(truth[k].size) for k, own in paired.items()}
    missing = [image.name for k, image in enumerate(truth) if k not in paired]
    if missing:
        print(
            f"scenetext: {len(missing)} of {len(truth)} images have no results, such as "
            f"{missing[0]}; all their words count as missed",
            file=sys.stderr,
        )
    spelled = all(any(w.text for image in side for w in image.words) for side in (truth, found))
    fitting = [name for name in WORD_PROTOCOLS if spelled or name != "end_to_end"]
    metrics = {
        protocol: MatchCounts.total(
            count_matches(protocol, image.words, paired[k].words if k in paired else ())
            for k, image in enumerate(truth)
        ).metrics()
        for protocol in ([options.protocol] if options.protocol else fitting)
    }
    print(json.dumps(metrics) if options.format == "json" else metrics_table(metrics))
    return True


def _read(path: Path, prefixes: tuple[str, ...]) -> list[Labelled]:
    if path.suffix.lower() != ".zip":
        return find_labels(path, prefixes)
    with tempfile.TemporaryDirectory() as folder:
        try:
            with zipfile.ZipFile(path) as archive:
                archive.extractall(folder)
            return find_labels(Path(folder), prefixes)
        except (zipfile.BadZipFile, InputError) as error:
            raise InputError(
                f"cannot read {path}: {str(error).replace(folder, str(path))}"
            ) from error
