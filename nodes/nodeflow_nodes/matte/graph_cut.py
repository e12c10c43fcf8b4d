"""Equation 1: finds the minimum-energy labelling with a minimum cut."""

import numpy as np

from nodeflow import Energy, Field, Matte, kernel, node

_UNKNOWN = Energy.FREE


@node(keywords=("max-flow", "min-cut", "mrf", "segmentation", "solver"))
def graph_cut(energy: Energy) -> Matte:
    """Finds the exact minimum-energy labelling, with PyMaxflow.

    Equation 1: `E = sum_i E_d(a_i) + lambda sum_ij E_s(a_i, a_j)`. If a pixel's data term exceeds
    the sum of its edge weights, its label is the same in an optimal solution, so it is fixed
    before max-flow runs. The remaining graph is small, which matters because PyMaxflow holds the
    GIL.

    Args:
        energy: The energy to minimize. A tie is labelled as background.
    """
    import maxflow

    labels = energy.fixed.copy()
    terms = energy.preference, energy.right, energy.down
    pixel_indices = np.flatnonzero(labels == _UNKNOWN)
    # The second pass fixes no labels, so its unary terms include every fixed neighbour.
    for can_fix_labels in True, False:
        pixel_indices, unary = _reduce_graph(labels, pixel_indices, *terms, can_fix_labels)
    endpoints, weights = _list_edges(labels, pixel_indices, energy.right, energy.down)
    if not (np.isfinite(unary).all() and np.isfinite(weights).all()):
        raise ValueError(
            "'energy' must be finite, but it contains NaN or infinity. Max-flow would not "
            "terminate on such values."
        )
    if len(pixel_indices):
        graph = maxflow.GraphFloat(len(pixel_indices), len(weights))
        nodes = graph.add_nodes(len(pixel_indices))
        graph.add_edges(endpoints[0], endpoints[1], weights, weights)
        # PyMaxflow assigns a tie to the source, so the source is the background terminal.
        graph.add_grid_tedges(nodes, np.maximum(-unary, 0), np.maximum(unary, 0))
        graph.maxflow()
        labels.ravel()[pixel_indices] = graph.get_grid_segments(nodes) * np.uint8(255)
    return labels


@kernel
def _reduce_graph(
    labels: Matte,
    pixel_indices: np.ndarray,
    data_term: Field,
    pairwise_x: Field,
    pairwise_y: Field,
    can_fix_labels: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the indices of the pixels that remain unknown, and their unary terms.

    A unary term includes the weights of the edges to fixed neighbours. With `can_fix_labels`, a
    pixel whose unary term exceeds the weights of its other edges is labelled in `labels`.
    """
    height, width = labels.shape
    remaining_indices, unaries = np.empty_like(pixel_indices), np.empty(len(pixel_indices))
    remaining_count = 0
    for index in pixel_indices:
        y, x = divmod(index, width)
        unary, unknown_weight = float(data_term[y, x]), 0.0
        for v, u in (y, x + 1), (y + 1, x), (y, x - 1), (y - 1, x):
            if 0 <= v < height and 0 <= u < width:
                weight = pairwise_x[y, min(x, u)] if v == y else pairwise_y[min(y, v), x]
                if labels[v, u] == _UNKNOWN:
                    unknown_weight += weight
                else:
                    unary += weight if labels[v, u] else -weight
        if can_fix_labels and abs(unary) > unknown_weight:
            labels[y, x] = 255 if unary > 0 else 0
        else:
            remaining_indices[remaining_count], unaries[remaining_count] = index, unary
            remaining_count += 1
    return remaining_indices[:remaining_count], unaries[:remaining_count]


@kernel
def _list_edges(
    labels: Matte, pixel_indices: np.ndarray, pairwise_x: Field, pairwise_y: Field
) -> tuple[np.ndarray, np.ndarray]:
    """Returns edges between unknown pixels (2 x n indices into `pixel_indices`) and weights.

    `pixel_indices` must be in ascending order.
    """
    capacity = 2 * len(pixel_indices)
    endpoints, weights = np.empty((2, capacity), np.int32), np.empty(capacity)
    node_above, edge_count = np.empty(labels.shape[1], np.int32), 0
    for n in range(len(pixel_indices)):
        y, x = divmod(pixel_indices[n], labels.shape[1])
        if x and labels[y, x - 1] == _UNKNOWN:
            endpoints[0, edge_count], endpoints[1, edge_count] = n - 1, n
            weights[edge_count] = pairwise_x[y, x - 1]
            edge_count += 1
        if y and labels[y - 1, x] == _UNKNOWN:
            endpoints[0, edge_count], endpoints[1, edge_count] = node_above[x], n
            weights[edge_count] = pairwise_y[y - 1, x]
            edge_count += 1
        node_above[x] = n
    return endpoints[:, :edge_count], weights[:edge_count]
