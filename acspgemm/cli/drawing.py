"""Pictures of sparsity patterns that stay legible at any size."""

import os

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator
from scipy.sparse import csr_array

from acspgemm.cli.output import matrix_text, printable

# Each cell gets two pixels or more, so that a lone entry shows.
_CELLS = 256
_PANEL_INCHES, _DPI = (5.4, 4.8), 150
# Viridis without its yellow end, which would vanish against the white of the empty cells.
_COLORS = ListedColormap(colormaps["viridis"](np.linspace(0.75, 0, 256)))


def draw(panels: dict[str, csr_array]) -> Figure:
    """Draw the matrices side by side, under their names."""
    width, height = _PANEL_INCHES
    figure = Figure((width * len(panels), height), dpi=_DPI, layout="constrained")
    grid = figure.subplots(1, len(panels), squeeze=False)
    for axes, (name, matrix) in zip(grid[0], panels.items(), strict=True):
        short_name = printable(" @ ".join(map(os.path.basename, name.split(" @ "))))
        axes.set_title(f"{short_name}\n{matrix_text(matrix)}", fontsize=10, parse_math=False)
        _draw_matrix(figure, axes, matrix)
    return figure


def cell_counts(matrix: csr_array) -> tuple[np.ndarray, int, int]:
    """Count the entries in each cell of a grid. Also return a cell's height and width."""
    rows, cols = (max(size, 1) for size in matrix.shape)
    height, width = -(-rows // _CELLS), -(-cols // _CELLS)
    counts = np.zeros((-(-rows // height), -(-cols // width)), np.int64)
    for band, first in enumerate(range(0, matrix.shape[0], height)):
        start, stop = matrix.indptr[[first, min(first + height, rows)]]
        counts[band] = np.bincount(matrix.indices[start:stop] // width, minlength=counts.shape[1])
    return counts, height, width


def _draw_matrix(figure: Figure, axes: Axes, matrix: csr_array) -> None:
    counts, height, width = cell_counts(matrix)
    rows, cols = (max(size, 1) for size in matrix.shape)
    most = int(counts.max())
    image = axes.imshow(
        np.ma.masked_equal(counts, 0),
        cmap=_COLORS if most > 1 else ListedColormap([_COLORS(0.7)]),
        norm=LogNorm(1, max(most, 2)),
        interpolation="nearest",
        aspect="auto",
        extent=(0.5, counts.shape[1] * width + 0.5, counts.shape[0] * height + 0.5, 0.5),
    )
    axes.set(xlim=(0.5, cols + 0.5), ylim=(rows + 0.5, 0.5))
    axes.set_box_aspect(np.clip(rows / cols, 1 / 2, 2))
    for axis in axes.xaxis, axes.yaxis:
        axis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        axis.set_major_formatter(EngFormatter(sep=""))
    if most > 1:
        bar = figure.colorbar(
            image,
            shrink=0.8,
            label=f"entries in a cell of {height:,} x {width:,}",
            ticks=LogLocator(subs=(1, 2, 5) if most < 1000 else (1,)),
            format=EngFormatter(sep=""),
        )
        bar.minorticks_off()
