"""An evaluation's tables in Markdown and LaTeX. Names stay text, whatever signs they hold."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tabulate import LATEX_ESCAPE_RULES, tabulate

from trafficgym.evaluation import text

if TYPE_CHECKING:
    from trafficgym.evaluation.results import Evaluation

_LATEX = str.maketrans(LATEX_ESCAPE_RULES)
# Left as they are, these would print as other signs, or `\\` would take them for its own.
_LATEX_SIGNS = {
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "[": "{[}",
    "*": "{*}",
    "`": r"\textasciigrave{}",
}


def _one_line(words: str) -> str:
    return " ".join("".join(c if c.isprintable() else " " for c in words).split())


def _markdown_text(words: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]|:(?=//)|(?<=www)\.", r"\\\g<0>", _one_line(words))


def _tables(evaluation: "Evaluation") -> Iterator[tuple[list[str], list[list[str]], str]]:
    """Each has a header, rows and a caption."""
    for each in filter(None, (evaluation, evaluation.jittered)):
        yield *text.cells(each), text.caption(each)


def _drawn(header: list[str], rows: list[list[str]], style: str) -> str:
    sides = ["left" if name in text.NAMES else "right" for name in header]
    return tabulate(rows, header, style, disable_numparse=True, colalign=sides)


def markdown(evaluation: "Evaluation") -> str:
    parts = []
    for header, rows, caption in _tables(evaluation):
        parts.append(_drawn(header, [list(map(_markdown_text, row)) for row in rows], "pipe"))
        parts.append(f"Table: {_markdown_text(caption)}")
    return "\n\n".join([*parts, f"Verdict: {_markdown_text(text.verdict(evaluation))}"]) + "\n"


def latex(evaluation: "Evaluation") -> str:
    lines = []
    for header, rows, caption in _tables(evaluation):
        drawn = _drawn(header, [list(map(_one_line, row)) for row in rows], "latex_booktabs")
        lines += [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{_one_line(caption).translate(_LATEX)}}}",
            r"\resizebox{\linewidth}{!}{%",
            f"{drawn}}}",
            r"\end{table}",
        ]
    source = "\n".join(lines).translate(str.maketrans(_LATEX_SIGNS))
    return re.sub(r"-(?=-)", "-{}", source) + "\n"  # two hyphens would join into a dash
