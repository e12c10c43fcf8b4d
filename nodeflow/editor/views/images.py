"""Views of images, mattes, energy terms and plates."""

import cv2
import numpy as np

from nodeflow.data.camera import Plate
from nodeflow.data.energy import Energy
from nodeflow.data.image import Field, Image, Matte
from nodeflow.sdk.views import Around, Drawing, View

_RED, _AMBER = (220, 40, 60), (240, 170, 40)
_TINT_OPACITY = 0.6
_RANGE_PERCENTILE = 99  # The limit of a heat map's scale, so that outliers do not compress it.
# The stride, in pixels, of the samples from which `_RANGE_PERCENTILE` is estimated.
_RANGE_SAMPLE_STRIDE = 4

# A diverging colour map from blue through near black to orange. Brightness encodes magnitude.
_COLOUR_STOPS = np.array(
    [[150, 215, 255], [40, 110, 220], [22, 22, 26], [225, 95, 30], [255, 225, 140]]
)
_STOP_POSITIONS = np.linspace(0, len(_COLOUR_STOPS) - 1, 256)
_DIVERGING_COLOUR_MAP = np.stack(
    [np.interp(_STOP_POSITIONS, range(len(_COLOUR_STOPS)), channel) for channel in _COLOUR_STOPS.T],
    axis=-1,
)[:, None].astype(np.uint8)


def draw_image(image: np.ndarray, _: Around) -> Drawing:
    return Drawing(image)


def draw_alpha(image: Image, _: Around) -> Drawing:
    has_alpha = image.ndim == 3 and image.shape[2] == 4
    return Drawing(image[..., 3] if has_alpha else np.full(image.shape[:2], 255, np.uint8))


def draw_cutout(matte: Matte, context: Around) -> Drawing:
    """Draws the footage with `matte` as its alpha channel."""
    return Drawing(np.dstack([_get_resized_footage(matte, context), matte]), numbers=matte)


def draw_overlay(matte: Matte, context: Around) -> Drawing:
    """Draws the footage with its background tinted red."""
    image = _tint_image(_get_resized_footage(matte, context), 255 - matte, _RED)
    return Drawing(image, numbers=matte)


def draw_heat_map(values: Field, _: Around | None = None) -> Drawing:
    """Colour-maps an (h, w) float32 array, with a diverging map if it has negative values."""
    samples = values[::_RANGE_SAMPLE_STRIDE, ::_RANGE_SAMPLE_STRIDE]
    samples = samples[np.isfinite(samples)]
    limit = float(np.percentile(np.abs(samples), _RANGE_PERCENTILE)) if samples.size else 0.0
    normalized = np.nan_to_num(values / np.float32(limit or 1)).clip(-1, 1)
    if (samples < 0).any():
        indices = (normalized * 127.5 + 127.5).astype(np.uint8)
        image = cv2.applyColorMap(indices, _DIVERGING_COLOUR_MAP)
        return Drawing(image, caption=f"blue {-limit:.3g}, orange {limit:.3g}", numbers=values)
    image = cv2.applyColorMap((normalized.clip(0) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
    return Drawing(image, caption=f"black 0, yellow {limit:.3g}", numbers=values)


def draw_data_term(energy: Energy, _: Around) -> Drawing:
    heat_map = draw_heat_map(energy.preference)
    caption = f"{heat_map.caption}; positive values favour the foreground"
    return Drawing(heat_map.image, caption=caption, numbers=energy.preference)


def draw_smoothness_term(energy: Energy, _: Around) -> Drawing:
    return draw_heat_map(energy.right + energy.down)


def draw_fixed_labels(energy: Energy, _: Around) -> Drawing:
    return Drawing(energy.fixed, caption="grey: unconstrained")


def draw_visibility(plate: Plate, _: Around) -> Drawing:
    """Tints occluded and unobserved pixels. It also accepts a `Panorama`, with the same fields."""
    image = plate.image
    for visibility, colour in (Plate.COVERED, _AMBER), (Plate.UNSEEN, _RED):
        mask = np.where(plate.known == visibility, np.uint8(255), np.uint8(0))
        image = _tint_image(image, mask, colour)
    return Drawing(image, caption="amber: always occluded; red: unobserved", numbers=plate.known)


def _tint_image(image: Image, mask: Matte, colour: tuple[int, int, int]) -> Image:
    weight = mask * np.float32(_TINT_OPACITY / 255)
    return cv2.blendLinear(np.full_like(image, colour), image, weight, 1 - weight)


def _get_resized_footage(matte: Matte, context: Around) -> Image:
    """Returns the current RGB frame at the size of `matte`, or white if there is no footage."""
    footage = context.footage()
    if footage is None:
        return np.full((*matte.shape, 3), 255, np.uint8)
    return cv2.resize(footage[..., :3], matte.shape[::-1], interpolation=cv2.INTER_AREA)


VIEWS = [
    View("Image", Image, draw_image),
    View("Alpha", Image, draw_alpha),
    View("Grey", Matte, draw_image),
    View("Checkerboard", Matte, draw_cutout),
    View("Overlay", Matte, draw_overlay),
    View("Heat map", Field, draw_heat_map),
    View("Data cost", Energy, draw_data_term),
    View("Smoothness", Energy, draw_smoothness_term),
    View("Fixed labels", Energy, draw_fixed_labels),
    View("Image", Plate, lambda plate, _: Drawing(plate.image)),
    View("Visibility", Plate, draw_visibility),
]
