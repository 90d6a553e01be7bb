"""The files that an evaluation leaves."""

import base64
import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from jinja2 import Environment, FileSystemLoader
from matplotlib.figure import Figure

from scenetext_torch.evaluation.runner import PICTURED, Evaluated, ImageResult, metrics_of
from scenetext_torch.files import text_bytes
from scenetext_torch.images import IMAGE_SUFFIXES
from scenetext_torch.metrics.matching import joined_on_lines, pair_polygons
from scenetext_torch.results.formats import icdar2013_rows, icdar2015_rows
from scenetext_torch.results.tables import as_csv


def report_files(evaluated: Evaluated, title: str, *, quads: bool) -> dict[str, bytes]:
    """`quads` chooses the 2015 competition's format for the submission, and not that of 2013."""
    results, metrics = evaluated.results, evaluated.metrics
    texts, plot = {"images.csv": as_csv(_image_rows(results, list(metrics)))}, None
    if "iou" in results[0].scores:
        plot = _plot(results)
        texts |= _submission(results, quads)
    worst = sorted(results, key=lambda result: result.badness)[:PICTURED]
    pages = Environment(loader=FileSystemLoader(Path(__file__).parent), autoescape=True)
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    texts["report.html"] = pages.get_template("report.html").render(
        title=title, metrics=metrics, plot=plot, count=len(results), images=list(map(_shown, worst))
    )
    texts["metrics.json"] = json.dumps(metrics, indent=2)
    files = {name: text_bytes(text) for name, text in texts.items()}
    return files | ({"precision_recall.png": plot} if plot else {})


def _image_rows(results: Sequence[ImageResult], names: list[str]) -> Iterator[list[object]]:
    parts = ("precision", "recall", "f")
    yield [
        "image",
        *(f"{name}_{part}" for name in names for part in parts),
        "true",
        "found",
        "text",
    ]
    for result in results:
        own = metrics_of([result], names)
        scores = [round(own[name][p], 4) if name in own else "" for name in names for p in parts]
        true = sum(not word.ignored for word in result.truth)
        text = " ".join(word.text for word in result.words)
        yield [result.name, *scores, true, len(result.words), text]


def _plot(results: Sequence[ImageResult]) -> bytes:
    """Precision against recall, as the threshold on a word's confidence falls."""
    figure = Figure(figsize=(5, 4.2), layout="tight")
    axes = figure.subplots()
    true = max(1, sum(not word.ignored for result in results for word in result.truth))
    spelled = "end_to_end" in results[0].scores and any(w.text for r in results for w in r.truth)
    for name in ("iou", "end_to_end")[: 1 + spelled]:
        rows = []
        for result in results:
            words = joined_on_lines(result.truth, result.words + result.doubtful)
            owner, counted = pair_polygons(result.truth, words, spelling=name != "iou")
            rows += [
                (w.confidence, k >= 0) for w, k, c in zip(words, owner, counted, strict=True) if c
            ]
        hits = np.cumsum([right for _, right in sorted(rows, reverse=True)])
        (curve,) = axes.plot(hits / true, hits / np.arange(1, len(hits) + 1), label=name)
        if name in results[0].scores:
            point = metrics_of(results, [name])[name]
            axes.plot(point["recall"], point["precision"], "o", color=curve.get_color())
    axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
    axes.legend(title="Dots: the fitted threshold", loc="lower left")
    axes.grid(alpha=0.3)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    return picture.getvalue()


def _submission(results: Sequence[ImageResult], quads: bool) -> Iterator[tuple[str, str]]:
    """The competition's localisation task takes no words, and its end-to-end task does."""
    rows = icdar2015_rows if quads else icdar2013_rows
    names = [PurePosixPath(result.name) for result in results]
    stems = [n.with_suffix("") if n.suffix.lower() in IMAGE_SUFFIXES else n for n in names]
    for result, stem in zip(
        results, stems if len(set(stems)) == len(stems) else names, strict=True
    ):
        folders = (part for part in stem.parent.parts if part not in ("/", ".."))
        name = "/".join([*folders, f"res_{stem.name}.txt"])
        yield f"submission/end_to_end/{name}", rows(result.words)
        yield f"submission/localisation/{name}", rows(replace(w, text="") for w in result.words)


def _shown(result: ImageResult) -> dict[str, Any]:
    """One image's outlines, each with its kind and its text."""
    found = joined_on_lines(result.truth, result.words)
    owner, counted = pair_polygons(result.truth, found, spelling=False)
    matched = set(owner.tolist())
    kinds = [
        "truth" if k in matched or "iou" not in result.scores else "miss"
        for k in range(len(result.truth))
    ]
    shapes: list[tuple[str, Any]] = [
        ("ignored" if word.ignored else kind, word)
        for word, kind in zip(result.truth, kinds, strict=True)
    ]
    for word, index, counts in zip(found, owner, counted, strict=True):
        shapes.append(("hit" if index >= 0 else "false" if counts else "ignored", word))
    misread = [
        (true, word.text)
        for word, index in zip(found, owner, strict=True)
        if index >= 0
        and (true := result.truth[index].text)
        and true.lower() != (word.text or "").lower()
    ]
    return {
        "name": result.name,
        "size": result.size,
        "picture": result.picture,
        "f": result.badness[0],
        "misread": misread,
        "shapes": [
            {"kind": kind, "text": w.text or "", "points": np.round(w.quad, 1).flatten().tolist()}
            for kind, w in shapes
        ],
    }
