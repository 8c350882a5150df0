"""Jaccard weights and triangles of an undirected graph, in memory that grows with its edges.

A graph is a square sparse matrix of SciPy or CuPy. Each stored entry is an edge, whatever its
value, and must have its reverse. Self-loops are ignored, and so are the zeros with which BSR and
DIA fill their blocks and diagonals. Results live where the graph lives.
"""

from typing import Any

from acspgemm import libraries, placement, tuning
from acspgemm.engine.triangles import DeviceGraph
from acspgemm.graph.on_host import HostGraph
from acspgemm.matrix import Array, Matrix, index_type

__all__ = ["jaccard", "triangles"]


def jaccard(G: Any, pairs: Array = None, device: str = "auto") -> Any:
    """Return shared neighbours over all neighbours, for the two ends of each edge.

    Parameters
    ----------
    G
        The graph.
    pairs
        An (n, 2) array of vertices to score in place of the edges.
    device
        As for `acspgemm.matmul`.

    Returns
    -------
    A float64 CSR matrix with an entry for each edge, zeros included, or an array for ``pairs``.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> G = scipy.sparse.csr_array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])
    >>> acspgemm.graph.jaccard(G, pairs=[[0, 2], [0, 3]])
    array([0.25, 0.5 ])
    """
    matrix = _read(G)
    graph = _open(matrix, device)
    if pairs is not None:
        ends = placement.moved(_vertices(pairs, G.shape[0]), graph.device, "pairs")
        return placement.placed(graph.jaccard_of(ends), libraries.is_cupy(G))
    kind = type(G) if G.format == "csr" else G._csr_container
    index = index_type(libraries.wants_wide_indices(G, matrix, matrix, G.shape))
    result = graph.jaccard()
    result.offsets, result.columns = (x.astype(index, copy=False) for x in result.arrays[:2])
    return libraries.wrapped(kind, result, G.shape)


def triangles(G: Any, device: str = "auto") -> Array:
    """Return the number of triangles at each vertex, as int64. The graph has a third of their sum.

    Examples
    --------
    >>> import scipy.sparse, acspgemm
    >>> G = scipy.sparse.csr_array([[0, 1, 1, 0], [1, 0, 1, 0], [1, 1, 0, 1], [0, 0, 1, 0]])
    >>> acspgemm.graph.triangles(G)
    array([1, 1, 1, 0])
    """
    return placement.placed(_open(_read(G), device).triangles(), libraries.is_cupy(G))


def _read(G: Any) -> Matrix:
    if not libraries.is_sparse(G):
        raise TypeError(f"G must be a sparse matrix of SciPy or CuPy, not {type(G).__name__}")
    if len(G.shape) != 2 or G.shape[0] != G.shape[1]:
        raise ValueError(f"G must be square, but its shape is {G.shape}")
    if G.format == "bsr":
        libraries.check_before_converting(G, "G")
        G = G.tocsr(copy=True)
        G.eliminate_zeros()
    return libraries.read(G, "G")


def _open(matrix: Matrix, device: str) -> DeviceGraph | HostGraph:
    large = matrix.columns.size >= tuning.GPU_LEAST_EDGES
    chosen = placement.choose_device(device, matrix.on_device or large)
    return DeviceGraph(chosen, matrix) if chosen else HostGraph(placement.on_host(matrix))


def _vertices(pairs: Array, count: int) -> Array:
    pairs = placement.plain_array(pairs)
    if pairs.size and (pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu"):
        raise ValueError(f"pairs must be integers of shape (n, 2), not {pairs.dtype} {pairs.shape}")
    if pairs.size and (pairs.min() < 0 or pairs.max() >= count):
        raise ValueError(f"a vertex of pairs is out of range: each must be from 0 to {count - 1}")
    return pairs.astype(index_type(count >= 2**31)).ravel()
