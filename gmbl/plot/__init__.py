"""A `Chart` says what to draw; `terminal` draws it as text, and `figure` with matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from gmbl.api.model import Model
    from gmbl.files import FilePath


def plot_model(model: Model, path: FilePath | None = None) -> Figure:
    """The model's chart as a figure, also written to `path` if there is one."""
    from gmbl.plot.figure import check_drawable, draw
    from gmbl.plot.fits import model_chart

    check_drawable(path)
    return draw(model_chart(model), path)
