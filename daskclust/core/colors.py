"""The colour of each label, which is the same in every plot."""

import colorsys

import numpy as np

from daskclust.core.model import Array

_NOISE_COLOR = "#b4b9c2"  # no cluster is grey
_PALETTE = (
    *("#3b6fd4", "#f08c1e", "#1fa187", "#dd3f57", "#8c5bd0", "#86b829"),
    *("#e873b8", "#35b9e0", "#96603a", "#e3c11c", "#26428b", "#17663f"),
)
_GOLDEN_ANGLE = 0.381966  # in turns; its multiples never repeat a hue


def get_cluster_color(label: int) -> str:
    """Return a colour such as "#3b6fd4". Consecutive labels get dissimilar ones."""
    if label < len(_PALETTE):
        return _NOISE_COLOR if label < 0 else _PALETTE[label]
    lightness, saturation = ((0.66, 0.75), (0.36, 0.7), (0.5, 0.55), (0.47, 0.9))[label % 4]
    channels = colorsys.hls_to_rgb(label * _GOLDEN_ANGLE % 1, lightness, saturation)
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def get_text_color(background: str) -> str:
    red, green, blue = bytes.fromhex(background[1:])
    return "#10141c" if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else "#ffffff"


def to_rgba(labels: Array) -> Array:
    """Return the RGBA bytes of `labels` of any shape. MISSING is transparent."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    rgba = [[*bytes.fromhex(get_cluster_color(x)[1:]), 255 * (x >= -1)] for x in distinct.tolist()]
    return np.array(rgba, np.uint8)[inverse]
