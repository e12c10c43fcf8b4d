"""Sequential tree-reweighted message passing (TRW-S) for binary labels on a pixel grid.

With two labels, a message is a scalar: the cost of background minus the cost of foreground. Every
edge stores one message, directed at the endpoint that is visited next.
"""

from typing import Annotated

import numpy as np

from nodeflow import Energy, Matte, Range, kernel, node

_FREE = Energy.FREE


@node(keywords=("TRW-S", "belief propagation", "MRF", "solver", "graph cut"))
def trws_cut(energy: Energy, *, passes: Annotated[int, Range(1, 200)] = 4) -> Matte:
    """Approximately minimizes a segmentation energy, in time linear in the free pixel count.

    A pixel with belief `b = preference + sum of incoming messages` sends the message
    `clip(b / 2 - m, -w, w)` along an edge of weight w, where m is the message in the opposite
    direction. The solver releases the GIL, so frames are solved in parallel.

    Args:
        energy: The energy to minimize.
        passes: The number of forward and backward passes. More passes get closer to the minimum.
    """
    labels = energy.fixed.copy()
    _minimize_energy(labels, energy.preference, energy.right, energy.down, passes)
    return labels


@kernel
def _minimize_energy(
    labels: np.ndarray, preference: np.ndarray, right: np.ndarray, down: np.ndarray, passes: int
) -> None:
    """Sets the free pixels of `labels` (H x W uint8) to 0 or 255, in place."""
    pixels, unary, predecessors, weights = _reduce_graph(labels, preference, right, down)
    count = len(pixels)
    # Row n holds the right and down edges of pixel n. The last row is a sentinel for absent edges.
    messages = np.zeros((count + 1, 2), np.float32)
    for _ in range(passes):
        for n in range(count):
            half_belief = _compute_half_belief(unary, predecessors, messages, n)
            for axis in range(2):
                weight = weights[n, axis]
                messages[n, axis] = min(max(half_belief - messages[n, axis], -weight), weight)
        for n in range(count - 1, -1, -1):
            half_belief = _compute_half_belief(unary, predecessors, messages, n)
            for axis in range(2):
                m = predecessors[n, axis]
                weight = weights[m, axis]
                messages[m, axis] = min(max(half_belief - messages[m, axis], -weight), weight)
    # Decode in scan order. A labelled pixel sends the full edge weight to its successors, so their
    # labels are conditioned on it.
    flat_labels = labels.reshape(-1)
    for n in range(count):
        is_foreground = _compute_half_belief(unary, predecessors, messages, n) > 0
        flat_labels[pixels[n]] = 255 if is_foreground else 0
        for axis in range(2):
            messages[n, axis] = weights[n, axis] if is_foreground else -weights[n, axis]


@kernel
def _compute_half_belief(
    unary: np.ndarray, predecessors: np.ndarray, messages: np.ndarray, n: int
) -> np.float32:
    incoming = messages[predecessors[n, 0], 0] + messages[predecessors[n, 1], 1]
    return np.float32(0.5) * np.float32(unary[n] + incoming + messages[n, 0] + messages[n, 1])


@kernel
def _reduce_graph(
    labels: np.ndarray, preference: np.ndarray, right: np.ndarray, down: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Labels, in place, the pixels whose unary term exceeds the sum of their edge weights.

    Returns:
        Four arrays that describe the N pixels that remain free, in scan order:
        - N flat indices into `labels`.
        - N unary terms, which include the weights of edges to labelled neighbours.
        - N x 2 indices of the free neighbours to the left and above, or N if there is none.
        - (N + 1) x 2 weights of the edges to the free neighbours to the right and below.
    """
    height, width = labels.shape
    pixels, count = np.empty(labels.size, np.int32), 0
    for y in range(height):
        for x in range(width):
            if labels[y, x] == _FREE:
                weight_sum = (
                    right[y, x] + down[y, x] + right[y, max(x - 1, 0)] + down[max(y - 1, 0), x]
                )
                if abs(preference[y, x]) > weight_sum:
                    labels[y, x] = 255 if preference[y, x] > 0 else 0
                else:
                    pixels[count] = y * width + x
                    count += 1
    unary, predecessors = np.empty(count, np.float32), np.empty((count, 2), np.int32)
    weights, index_above = np.zeros((count + 1, 2), np.float32), np.empty(width, np.int32)
    for n in range(count):
        y, x = divmod(pixels[n], width)
        unary[n], predecessors[n, 0], predecessors[n, 1] = preference[y, x], count, count
        for dy, dx in (0, 1), (1, 0), (0, -1), (-1, 0):
            v, u, axis = y + dy, x + dx, abs(dy)
            if 0 <= v < height and 0 <= u < width:
                weight = down[min(y, v), x] if dy else right[y, min(x, u)]
                if labels[v, u] != _FREE:
                    unary[n] += weight if labels[v, u] else -weight
                elif dx + dy > 0:
                    weights[n, axis] = weight
                else:
                    predecessors[n, axis] = index_above[x] if dy else n - 1
        index_above[x] = n
    return pixels[:count], unary, predecessors, weights
