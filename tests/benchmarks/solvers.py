"""Compares the example solver `trws_cut` with `graph_cut`, on the energies of built-in graphs.

The graph cut is exact, so it is the reference for energy and IoU. Both solvers are also compared
with the ground-truth matte.
"""

import time
from functools import partial

import cv2
import numpy as np
from bench import SIZES, get_footage, print_table

import nodeflow
from nodeflow_nodes.demo import demo_take
from nodeflow_nodes.matte import graph_cut
from nodeflow_trws import trws_cut

FRAME_COUNT, FRAME_STRIDE = 150, 3
ENERGY_OUTPUTS = {"matte": "matte.cut.energy", "paper-matte": "matte.fine.energy"}
SOLVERS = {"graph_cut": graph_cut} | {
    f"trws_cut, {passes} passes": partial(trws_cut, passes=passes) for passes in (1, 4, 16)
}


def evaluate_energy(energy, mask):
    """Returns the energy of a boolean `mask`, offset so that the unary terms are non-negative."""
    horizontal_cost = energy.right[:, :-1][mask[:, 1:] != mask[:, :-1]].sum(dtype=float)
    vertical_cost = energy.down[:-1][mask[1:] != mask[:-1]].sum(dtype=float)
    unary_cost = np.maximum(np.where(mask, -energy.preference, energy.preference), 0).sum()
    return unary_cost + horizontal_cost + vertical_cost


def compute_iou(first_mask, second_mask):
    return (np.sum(first_mask & second_mask) + 1) / (np.sum(first_mask | second_mask) + 1)


def run_solver(solver, energies):
    """Returns the boolean masks and the mean CPU milliseconds per energy."""
    solver(energies[0])  # Compiles the kernels.
    start = time.process_time()
    mattes = [solver(energy) for energy in energies]
    milliseconds = (time.process_time() - start) * 1000 / len(mattes)
    return [matte > 127 for matte in mattes], milliseconds


def render_true_masks(size):
    width, height = SIZES["480p"]
    mattes = demo_take(width=width, height=height, frames=FRAME_COUNT).matte
    return [
        cv2.resize(mattes[index], size, interpolation=cv2.INTER_AREA) > 127
        for index in range(0, FRAME_COUNT, FRAME_STRIDE)
    ]


def compare_solvers(graph, energy_output):
    """Yields one table row per solver."""
    files = {
        "input": get_footage("take", "480p", FRAME_COUNT),
        "background": get_footage("sweep", "480p", 60),
    }
    energies = list(nodeflow.iterate(graph, energy_output, **files))[::FRAME_STRIDE]
    true_masks = render_true_masks(energies[0].fixed.shape[::-1])
    results = {name: run_solver(solver, energies) for name, solver in SOLVERS.items()}
    exact_masks, exact_milliseconds = results["graph_cut"]
    min_energy = sum(map(evaluate_energy, energies, exact_masks, strict=True))
    for name, (masks, milliseconds) in results.items():
        excess_energy = sum(map(evaluate_energy, energies, masks, strict=True)) / min_energy - 1
        min_iou = min(map(compute_iou, masks, exact_masks, strict=True))
        true_iou = np.mean(list(map(compute_iou, masks, true_masks, strict=True)))
        accuracy = f"{excess_energy:.2%}", f"{min_iou:.4f}", f"{true_iou:.4f}"
        yield graph, name, milliseconds, exact_milliseconds / milliseconds, *accuracy


if __name__ == "__main__":
    header = "excess energy", "minimum IoU with graph_cut", "mean IoU with ground truth"
    print_table(
        ["graph", "solver", "ms", "speedup", *header],
        [row for graph, output in ENERGY_OUTPUTS.items() for row in compare_solvers(graph, output)],
    )
