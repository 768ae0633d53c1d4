"""An evaluation as JSON, and as one HTML page that needs no other file."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from plumewatch.evaluation.gallery import Mistake
from plumewatch.evaluation.results import PAPER_FIGURES

REPORT_FILES = ("report.json", "report.html")


def write_report(folder: Path, figures: dict[str, Any], mistakes: Mapping[Mistake, list[str]]) -> None:
    """`mistakes` has the addresses of each one's pictures."""
    listed = [
        {"kind": m.kind, "split": m.split, "video": m.video.name, "frame": m.frame, "score": round(m.score, 3)}
        for m in mistakes
    ]
    template = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    page = jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined)
    texts = (
        json.dumps(figures | {"worst_errors": listed}, indent=1),
        page.render(figures, groups=groups(figures), paper_figures=PAPER_FIGURES, mistakes=mistakes),
    )
    for name, text in zip(REPORT_FILES, texts, strict=True):
        (folder / name).write_text(text, encoding="utf-8", errors="replace")


def groups(figures: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """Every row of the tables, with its name."""
    splits = [(f"split: {name}", group) for name, group in figures["splits"].items()]
    tags = [(f"{tag}: {value}", group) for tag, values in figures["tags"].items() for value, group in values.items()]
    return [("all", figures["overall"]), *(splits if len(splits) > 1 else []), *tags]
