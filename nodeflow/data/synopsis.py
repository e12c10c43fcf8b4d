"""The inputs and results of the synopsis solvers: parts, assembling and stitching.

Array shapes use K parts, M output frames, W candidates per part and output frame, and J joints of n
points. Points and offsets are (x, y) in frame heights, from the frame's top left corner.
"""

from dataclasses import dataclass

import numpy as np

from nodeflow.data.image import Image, Matte


@dataclass(frozen=True, eq=False)
class Plan:
    """A frame assignment: `frames[k, i]` is the source frame of part k in output frame i."""

    names: tuple[str, ...]
    frames: np.ndarray


@dataclass(frozen=True, eq=False)
class AssemblyProblem:
    """The Markov random field of Nie et al. 2014, equation 1, as negative log probabilities.

    An assembler is a node from an `AssemblyProblem` to a `Plan`. It searches for a `choice`, K x M
    candidate indices below W, that minimizes `cost`. Selecting the middle candidate everywhere
    satisfies all constraints.

    Attributes:
        candidates: K x M x W source frame indices.
        unary: K x M x W: the cost of a candidate (equation 2).
        temporal: K x (M - 1) x W x W: the cost of two candidates in consecutive output frames
            (equation 5). It is infinite unless the source frame index increases.
        pairs: The P pairs of part indices that have a spatial term.
        spatial: P x M x W x W: the finite cost of a pair's candidates in one frame (equation 4).
    """

    names: tuple[str, ...]
    candidates: np.ndarray
    unary: np.ndarray
    temporal: np.ndarray
    pairs: tuple[tuple[int, int], ...]
    spatial: np.ndarray

    def cost(self, choice: np.ndarray) -> float:
        """Returns the sum of the unary, temporal and spatial terms for `choice`."""
        parts, frames = np.arange(len(choice))[:, None], np.arange(choice.shape[1])
        total = self.unary[parts, frames, choice].sum()
        total += self.temporal[parts, frames[:-1], choice[:, :-1], choice[:, 1:]].sum()
        for (first, second), costs in zip(self.pairs, self.spatial, strict=True):
            total += costs[frames, choice[first], choice[second]].sum()
        return float(total)

    def plan(self, choice: np.ndarray) -> Plan:
        """Converts the candidate indices in `choice` to a `Plan` of source frames."""
        return Plan(self.names, np.take_along_axis(self.candidates, choice[..., None], 2)[..., 0])


@dataclass(frozen=True, eq=False)
class Shifts:
    """The part offsets: a translation per part and output frame, K x M x 2."""

    vectors: np.ndarray


@dataclass(frozen=True, eq=False)
class StitchingProblem:
    """The boundary point correspondences to align (Nie et al. 2014, equation 12).

    A stitcher is a node from a `StitchingProblem` to `Shifts` that minimize `gaps`, and stay close
    to `start`.

    Attributes:
        start: K x M x 2: the initial offsets, which move every part with its parent.
        masses: K area weights: a part's area relative to the smallest part's. A part with a larger
            weight should move less.
        joints: The (part, parent) indices of every joint. The joints form no cycle.
        near: J x M x n x 2: the child's boundary points in its source frame. They are NaN while the
            two parts are not in contact.
        far: J x M x n x 2: the corresponding points in the parent's source frame.
    """

    start: np.ndarray
    masses: np.ndarray
    joints: tuple[tuple[int, int], ...]
    near: np.ndarray
    far: np.ndarray

    def gaps(self, vectors: np.ndarray) -> np.ndarray:
        """Returns `far - near` with offsets `vectors` applied: J x M x n x 2, NaN if no contact."""
        part, parent = np.array(self.joints, int).reshape(-1, 2).T
        return np.asarray(self.far - self.near + (vectors[parent] - vectors[part])[:, :, None])


@dataclass(frozen=True, eq=False)
class Part:
    """One part in one frame.

    Attributes:
        matte: The part's coverage, which is all 0 while it is hidden. It is resized to the frame,
            so it may have a lower resolution.
        is_zone: Whether the part is a zone: a fixed region with all of its content, including
            background and shadows. The mattes of all zones sum to 255. Any other part is a cut-out,
            which is composited over the zones.
    """

    name: str
    matte: Matte
    is_zone: bool = False


@dataclass(frozen=True, eq=False)
class Parts:
    """A frame divided into parts that can be retimed independently.

    Every frame of a clip has the same parts in the same order.
    """

    image: Image
    parts: tuple[Part, ...] = ()
