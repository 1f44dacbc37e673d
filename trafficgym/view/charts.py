"""What all the charts share. Figures are made without pyplot, so they need no display."""

import base64
import io
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from PIL import Image

COLOURS = (
    "#1f63b4",
    "#d9661f",
    "#2a8c4a",
    "#8a4fb0",
    "#b8343c",
    "#7a6a4f",
    "#2aa1a8",
    "#777777",
    "#c9a400",
    "#e07bb0",
    "#22304a",
    "#8fbf4d",
)


def new_figure(
    width: float = 7.0, height: float = 3.8, columns: int = 1, rows: int = 1, **shared: Any
) -> tuple[Figure, Any]:
    figure = Figure((width, height), dpi=130, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
        each.set_prop_cycle(color=COLOURS)
    return figure, axes


def plain(text: str) -> str:
    """A user's text as Matplotlib must get it, not to read it as mathematics."""
    return text.replace("$", r"\$")


def save(figure: Figure, path: str | Path) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def as_data_url(picture: Any) -> str:
    buffer = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(buffer, format="png")
    else:
        Image.fromarray(picture).save(buffer, "png")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
