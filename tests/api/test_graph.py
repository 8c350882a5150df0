import networkx as nx
import numpy as np
import pytest
import scipy.sparse as sp

from acspgemm import graph

GRAPHS = {
    "clustered": nx.powerlaw_cluster_graph(300, 6, 0.6, seed=1),
    "dense": nx.gnp_random_graph(150, 0.6, seed=2),
    "star": nx.star_graph(200),
    "wheel": nx.wheel_graph(100),
    "isolated": nx.gnm_random_graph(100, 30, seed=3),
    "no edges": nx.empty_graph(4),
}


def untidy(matrix):
    """The same graph with loops, duplicates, shuffled rows and any values."""
    rng = np.random.default_rng(0)
    coo, loops = matrix.tocoo(), np.arange(0, matrix.shape[0], 3)
    rows, columns = (np.concatenate([x, x[::4], loops]) for x in coo.coords)
    order = np.lexsort((rng.random(rows.size), rows))
    offsets = np.searchsorted(rows[order], np.arange(matrix.shape[0] + 1))
    return sp.csr_array((rng.integers(-1, 2, rows.size), columns[order], offsets), matrix.shape)


@pytest.mark.parametrize("name", GRAPHS)
@pytest.mark.parametrize("form", [sp.csr_array, sp.csc_matrix, sp.coo_array, untidy])
def test_weights_and_triangles_are_networkxs(where, name, form):
    reference = GRAPHS[name]
    clean = nx.to_scipy_sparse_array(reference)
    G = form(clean)
    weights = graph.jaccard(G, device=where)
    np.testing.assert_array_equal(weights.indptr, clean.indptr)
    np.testing.assert_array_equal(weights.indices, clean.indices)
    edges = np.transpose(clean.nonzero()).tolist()
    assert weights.data.tolist() == [w for *_, w in nx.jaccard_coefficient(reference, edges)]
    assert graph.triangles(G, device=where).tolist() == list(nx.triangles(reference).values())

    pairs = np.random.default_rng(0).integers(len(reference), size=(100, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    expected = [w for *_, w in nx.jaccard_coefficient(reference, pairs.tolist())]
    assert graph.jaccard(G, pairs, device=where).tolist() == expected


def test_triangles_are_not_counted_in_bool(where):
    k4 = sp.csr_array(~np.eye(4, dtype=bool))
    assert graph.triangles(k4, device=where).sum() // 3 == 4


def test_nothing_to_score(where):
    assert graph.triangles(sp.csr_array((0, 0)), device=where).size == 0
    assert graph.jaccard(sp.eye_array(3), [], device=where).size == 0


@pytest.mark.parametrize(
    "edges",
    [
        [(0, 1)],
        [(0, 1), (2, 0)],
        [(0, 1), (1, 2), (2, 3), (3, 0)],
        [(0, 1), (1, 1)],
        [(1, 0), (1, 1), (2, 3), (3, 2)],
    ],
)
@pytest.mark.parametrize(
    "function",
    [graph.jaccard, graph.triangles, lambda G, device: graph.jaccard(G, [[0, 1]], device)],
)
def test_a_directed_graph_is_refused(where, edges, function):
    G = sp.csr_array((np.ones(len(edges)), np.transpose(edges)), (4, 4))
    with pytest.raises(ValueError, match="not symmetric"):
        function(G, device=where)


def test_bad_input(where):
    G = nx.to_scipy_sparse_array(nx.path_graph(4))
    for pairs in ([[0, 4]], [[-1, 0]], [0, 1], [[0.0, 1.0]]):
        with pytest.raises(ValueError, match="pairs"):
            graph.jaccard(G, pairs, device=where)
    with pytest.raises(ValueError, match="square"):
        graph.triangles(G[:3], device=where)
    G.indices[0] = 9
    with pytest.raises(ValueError, match="index of G"):
        graph.triangles(G, device=where)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_weights_have_the_index_type_of_the_graph(where, index):
    g = sp.csr_array(np.ones((3, 3)))
    g.indptr, g.indices = g.indptr.astype(index), g.indices.astype(index)
    weights = graph.jaccard(g, device=where)
    assert weights.indptr.dtype == weights.indices.dtype == index


@pytest.mark.parametrize("padded", [lambda G: G.tobsr((4, 4)), sp.dia_array], ids=["bsr", "dia"])
def test_padding_is_no_edge(where, padded):
    reference = nx.powerlaw_cluster_graph(40, 3, 0.6, seed=1)
    G = padded(nx.to_scipy_sparse_array(reference))
    assert graph.triangles(G, device=where).tolist() == list(nx.triangles(reference).values())
