"""Drawing a grid of classes over its photo, with a legend."""

import io
import warnings
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from heritage_core import Photo
from heritage_damage.maps.cells import NOT_ASSESSED, resize_cells

UNDAMAGED_COLOUR = "#ffffff"
"""Only the legend shows it. On the photo, a tint would pass for a finding that all is sound."""
# Okabe and Ito's colours, which people with colour blindness can tell apart, and then others.
DAMAGE_COLOURS = (
    *("#f0e442", "#d55e00", "#e69f00", "#56b4e9", "#cc79a7", "#0072b2"),
    *("#882255", "#332288", "#999933", "#ff3d6e", "#aa4499", "#661100"),
)

_MAX_SIDE, _HATCH_COLOUR = 1600, "#404040"
_FONTS = ("DejaVu Sans", "Microsoft YaHei", "PingFang SC", "Hiragino Sans GB", "Noto Sans CJK JP")


def tint(
    photo: Photo, cells: NDArray[np.integer], colours: Sequence[str], opacities: Sequence[float]
) -> Image.Image:
    """Blend each class's colour over the `photo` at its opacity, and hatch unassessed `cells`."""
    picture = Image.fromarray(photo.pixels)
    picture.thumbnail((_MAX_SIDE, _MAX_SIDE))
    cells = resize_cells(cells, picture.size)
    paint = np.array([ImageColor.getrgb(x) for x in (*colours, _HATCH_COLOUR)], np.float32)[cells]
    hatch = np.where(np.indices(cells.shape).sum(0) % 14 < 2, 0.7, 0.1)
    opacity = np.where(cells == NOT_ASSESSED, hatch, np.array(opacities)[cells])[..., None]
    return Image.fromarray((np.asarray(picture) * (1 - opacity) + paint * opacity).astype(np.uint8))


def with_legend(
    picture: Image.Image,
    title: str,
    entries: Sequence[tuple[str, str]],
    hatched: str,
    warning: str,
) -> Image.Image:
    """Return the `picture` with a legend on its right.

    Args:
        picture: The tinted photo.
        title: The legend's title, which may be empty.
        entries: The colour and the text of each class.
        hatched: The text beside the hatched swatch.
        warning: A last entry with no swatch, which may be empty.
    """
    import matplotlib
    from matplotlib import font_manager
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    # The leading space keeps matplotlib from hiding a class whose name starts with "_".
    patches = [
        Patch(facecolor=colour, edgecolor=_HATCH_COLOUR, label=f" {text}")
        for colour, text in entries
    ]
    patches.append(
        Patch(facecolor="#c8c8c8", edgecolor=_HATCH_COLOUR, hatch="///", label=f" {hatched}")
    )
    if warning:
        patches.append(Patch(visible=False, label=warning))
    installed, file = font_manager.get_font_names(), io.BytesIO()
    style = {"font.family": [x for x in _FONTS if x in installed], "text.parse_math": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((0.1, 0.1))
        figure.legend(handles=patches, title=title, frameon=False, alignment="left")
        figure.savefig(file, format="png", bbox_inches="tight", dpi=130)
    legend = Image.open(file)
    size = picture.width + legend.width, max(picture.height, legend.height)
    sheet = Image.new("RGB", size, "white")
    sheet.paste(picture)
    sheet.paste(legend, (picture.width, 0))
    return sheet
