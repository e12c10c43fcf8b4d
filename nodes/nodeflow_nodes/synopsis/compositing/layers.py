"""Extraction of each cut-out from its source frame, and its warp into the output (figure 8)."""

from dataclasses import dataclass

import cv2
import numpy as np

from nodeflow import Parts, Plate, Shifts, StitchingProblem, Time, node
from nodeflow_nodes.imaging.inpaint import inpaint_region
from nodeflow_nodes.imaging.morphology import dilate_mask, find_bounding_box, select_range
from nodeflow_nodes.synopsis.analysis.part_graph import PartGraph
from nodeflow_nodes.synopsis.compositing.gather import Assembled
from nodeflow_nodes.synopsis.compositing.shadows import find_cut_out_shadows
from nodeflow_nodes.synopsis.downscale import resize_to_shape
from nodeflow_nodes.synopsis.masks import close_mask
from nodeflow_nodes.synopsis.stitching.moving_least_squares import compute_deformation

_PARENT_OVERLAP = 0.015  # Frame heights by which a part is extended under a parent in front of it.
_MIN_MATTE_VALUE = 3  # Lower values are codec noise, and do not enlarge a layer's box.
_MIN_DIVISOR_ALPHA = 0.05  # Division by a smaller alpha would only amplify noise.
_OPAQUE_ALPHA = 0.9
_MIN_DEFORMATION = 0.25  # Pixels. A smaller gap at a joint is not visible.
_GRID_STEP = 6  # Pixels between the points at which a deformation is computed.


@dataclass(frozen=True, eq=False)
class Layer:
    """A cut-out in a box of the frame. Both arrays are float32, and `alpha` runs from 0 to 1."""

    part: int
    left: int
    top: int
    colours: np.ndarray
    alpha: np.ndarray

    @property
    def box(self) -> tuple[slice, slice]:
        height, width = self.alpha.shape
        return np.s_[self.top : self.top + height, self.left : self.left + width]


@dataclass(frozen=True, eq=False)
class Layers:
    """The cut-outs of one output frame, from back to front.

    Attributes:
        shadow: The fraction of the light that their shadows remove, as a downscaled float32 map.
    """

    layers: tuple[Layer, ...]
    shadow: np.ndarray | None = None


@node(keywords=("warp", "deform", "moving least squares"))
def place_parts(
    assembled: Assembled,
    time: Time,
    movements: PartGraph,
    problem: StitchingProblem,
    shifts: Shifts,
    plate: Plate,
) -> Layers:
    """Shifts each cut-out, and deforms it by moving least squares so that it joins its parent.

    Pixels that a joined part occluded in the cut-out's source frame are inpainted. A cut-out's
    shadow is shifted with it.

    Args:
        assembled: From `gather_parts`.
        movements: The part graph, from `part_graph`.
        problem: From `stitching_problem`.
        shifts: From a stitcher.
        plate: From `clean_plate`. It is used to remove the background from the parts' edges.
    """
    height = len(plate.image)
    vectors = shifts.vectors[:, time.index] @ [height, 1j * height]
    layers = []
    for depth_index, k in enumerate(movements.depth):
        occluders = movements.depth[depth_index + 1 :]
        layer = _extract_layer(assembled.sources[k], k, occluders, problem.joints, plate)
        if layer is None:
            continue
        points = targets = np.zeros(0, complex)
        for j, (part, parent) in enumerate(problem.joints):
            if part == k:
                points = problem.near[j, time.index] @ [height, 1j * height] + vectors[k]
                targets = problem.far[j, time.index] @ [height, 1j * height] + vectors[parent]
        if warped := _warp_layer(layer, vectors[k], points, targets, plate.image.shape):
            layers.append(warped)
    return Layers(tuple(layers), _shift_shadows(assembled, vectors / height, plate))


def _shift_shadows(assembled: Assembled, shifts: np.ndarray, plate: Plate) -> np.ndarray | None:
    """Returns the union of the cut-outs' shadows, after `shifts` (x + iy, in frame heights)."""
    shifted = []
    parts = enumerate(zip(assembled.frames, assembled.sources, strict=True))
    sources = {frame: source for k, (frame, source) in parts if not source.parts[k].is_zone}
    for frame, source in sources.items():
        for k, shadow in find_cut_out_shadows(source, plate.image).items():
            if assembled.frames[k] == frame:
                shift = shifts[k] * len(shadow)
                translation = np.array([[1, 0, shift.real], [0, 1, shift.imag]])
                shifted.append(cv2.warpAffine(shadow, translation, shadow.shape[::-1]))
    return np.max(shifted, 0) if shifted else None


def _extract_layer(
    source: Parts,
    k: int,
    occluders: tuple[int, ...],
    joints: tuple[tuple[int, int], ...],
    plate: Plate,
) -> Layer | None:
    """Returns part `k` as a layer, or None if it is hidden. `occluders` lie in front of it."""
    shape = source.image.shape
    mattes = {
        n: resize_to_shape(part.matte, shape)
        for n, part in enumerate(source.parts)
        if not part.is_zone
    }
    overlap = max(2, round(_PARENT_OVERLAP * shape[0]))
    if not (box := find_bounding_box(select_range(mattes[k], _MIN_MATTE_VALUE), overlap)):
        return None
    alphas = {n: matte[box] * np.float32(1 / 255) for n, matte in mattes.items()}
    visible_alpha, zeros = alphas[k], np.zeros_like(alphas[k])

    # Solves I = alpha F + (1 - alpha) B for F, with the plate as B.
    total_alpha = np.clip(sum(alphas.values(), zeros), _MIN_DIVISOR_ALPHA, 1)
    background = plate.image[box].astype(np.float32)
    difference = source.image[box] - background
    colours = np.clip(background + difference / _repeat_channels(total_alpha, background), 0, 255)

    # A matte holds the visible coverage. Under an occluder's soft edge, the true alpha is higher.
    transmittance = 1 - sum((alphas[n] for n in occluders), zeros)
    alpha = np.minimum(1, visible_alpha / np.maximum(transmittance, _MIN_DIVISOR_ALPHA))
    parent = sum((alphas[n] for n in occluders if (k, n) in joints), zeros) > 0
    children = sum((alphas[n] for n in occluders if (n, k) in joints), zeros) > 0
    if parent.any() or children.any():
        mask = visible_alpha > 0.5
        occluded = close_mask(mask) & (parent | children) | dilate_mask(mask, overlap) & parent
        occluded &= total_alpha > _OPAQUE_ALPHA
        inpaint_region(colours, occluded, (visible_alpha > _OPAQUE_ALPHA) & ~occluded, overlap)
        alpha[occluded] = 1
    return Layer(k, box[1].start, box[0].start, colours, alpha)


def _repeat_channels(plane: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Repeats `plane` for each channel of `image`. This is faster than numpy's broadcasting."""
    return cv2.merge([plane] * image.shape[2])


def _warp_layer(
    layer: Layer, shift: complex, points: np.ndarray, targets: np.ndarray, shape: tuple[int, ...]
) -> Layer | None:
    """Moves a layer by `shift`, and then its `points` to `targets`; None if it leaves the frame."""
    max_gap = np.nan_to_num(abs(targets - points)).max(initial=0)
    corner, (height, width) = complex(layer.left, layer.top) + shift, layer.alpha.shape
    left, top = max(0, int(corner.real - max_gap)), max(0, int(corner.imag - max_gap))
    right = min(shape[1], int(corner.real + width + max_gap) + 1)
    bottom = min(shape[0], int(corner.imag + height + max_gap) + 1)
    if right <= left or bottom <= top:
        return None
    pixels = np.add.outer(1j * np.arange(top, bottom), np.arange(left, right), dtype=np.complex64)
    remap_table = (pixels - np.complex64(corner)).view(np.float32).reshape(*pixels.shape, 2)
    if max_gap > _MIN_DEFORMATION:
        row_count, column_count = (-(-side // _GRID_STEP) for side in pixels.shape)
        grid = np.add.outer(1j * np.arange(row_count), np.arange(column_count)) + 0.5 + 0.5j
        field = compute_deformation(complex(left, top) + _GRID_STEP * grid, points, targets)
        offsets = cv2.resize(
            np.dstack([field.real, field.imag]), None, fx=_GRID_STEP, fy=_GRID_STEP
        )
        remap_table += offsets[: bottom - top, : right - left]
    # The replicated border extends a part that is clipped by the frame's edge. Other borders are
    # transparent.
    colours, alpha = (
        cv2.remap(array, remap_table, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        for array in (layer.colours * _repeat_channels(layer.alpha, layer.colours), layer.alpha)
    )
    return Layer(layer.part, left, top, colours / _repeat_channels(alpha + 1e-6, colours), alpha)
