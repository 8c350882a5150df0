import json
from pathlib import Path

import networkx as nx
import pytest
import scipy.io
import scipy.sparse as sp
from cli_support import Shell

import acspgemm

GRAPH = nx.gnm_random_graph(40, 120, seed=1)


@pytest.fixture
def shell(tmp_path, monkeypatch, capsys):
    with_loops = nx.to_scipy_sparse_array(GRAPH) + sp.eye_array(40)
    scipy.io.mmwrite(tmp_path / "G.mtx", with_loops, symmetry="symmetric")
    return Shell(tmp_path, monkeypatch, capsys)


@pytest.mark.parametrize("name", ["W.mtx", "W.npz"])
def test_jaccard_of_edges_keeps_zeros(shell, name):
    facts = json.loads(shell.succeeds(f"jaccard G.mtx -o {name} --json"))
    assert (facts["vertices"], facts["edges"], facts["output"]) == (40, 120, name)
    found = acspgemm.io.read(name).tocoo()
    expected = set(nx.jaccard_coefficient(GRAPH, GRAPH.to_directed().edges))
    assert set(zip(found.row, found.col, found.data, strict=True)) == expected
    assert 0 in found.data


def test_jaccard_of_pairs_keeps_their_order(shell):
    Path("pairs.txt").write_text("# candidates\n40 1\n\n2, 7\r\n3\t9\n40 1", "utf-8-sig")
    assert "4 pairs" in shell.succeeds("jaccard G.mtx --pairs pairs.txt -o W.txt")
    expected = nx.jaccard_coefficient(GRAPH, [(39, 0), (1, 6), (2, 8), (39, 0)])
    assert Path("W.txt").read_text() == "".join(f"{u + 1} {v + 1} {w}\n" for u, v, w in expected)


def test_no_pairs(shell):
    Path("pairs.txt").touch()
    shell.succeeds("jaccard G.mtx --pairs pairs.txt -o W.txt")
    assert Path("W.txt").read_text() == ""


@pytest.mark.parametrize("line", ["0 1", "1 41", "1", "1 2 3", "1.5 2", "-1 2", "9" * 30 + " 1"])
def test_a_bad_pair_is_named_by_its_line(shell, line):
    Path("pairs.txt").write_text(f"1 2\n{line}\n")
    error = shell.fails("jaccard G.mtx --pairs pairs.txt")
    assert f"pairs.txt, line 2: expected two vertices from 1 to 40, not '{line}'" in error


def test_triangles(shell):
    counts = nx.triangles(GRAPH)
    total = sum(counts.values()) // 3
    assert f" {total} triangles" in shell.succeeds("triangles G.mtx")
    assert json.loads(shell.succeeds("triangles G.mtx -o T.txt --json"))["triangles"] == total
    assert Path("T.txt").read_text() == "".join(f"{v + 1} {n}\n" for v, n in counts.items())


@pytest.mark.parametrize("size", [0, 3])
@pytest.mark.parametrize("command", ["jaccard", "triangles"])
def test_graphs_without_edges(shell, command, size):
    scipy.io.mmwrite("E.mtx", sp.coo_array((size, size)))
    assert f"{size} vertices\n  0 " in shell.succeeds(f"{command} E.mtx -o out")


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("jaccard S.mtx -o G.mtx", 1, "S.mtx: G is not symmetric"),
        ("triangles A.mtx", 1, "A.mtx: G must be square"),
        ("triangles G.mtx -o G.mtx", 1, "plain text"),
        ("jaccard G.mtx --pairs pairs.txt -o W.npz", 1, "plain text"),
        ("jaccard G.mtx --pairs pairs.txt", 1, "pairs.txt: No such file"),
        ("jaccard - --pairs -", 2, "both be standard input"),
    ],
)
def test_graph_errors_lose_nothing(shell, line, status, cause):
    before = Path("G.mtx").read_bytes()
    assert cause in shell.fails(line, status)
    assert Path("G.mtx").read_bytes() == before
