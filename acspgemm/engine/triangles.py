"""Triangles and Jaccard weights of a graph on the device."""

import ctypes
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from acspgemm.device.base import Device
from acspgemm.device.layouts import cuda
from acspgemm.device.sources import Kernel
from acspgemm.engine import operands
from acspgemm.engine.compaction import Selection
from acspgemm.engine.job import csr_view
from acspgemm.engine.masked import launch_over_pairs
from acspgemm.matrix import Array, Matrix, asymmetric

FIND_SOURCES = Kernel("graph.cu", "find_sources", 128)
MARK_EDGES = Kernel("graph.cu", "mark_edges", 256)
MARK_UPWARD = Kernel("graph.cu", "mark_upward", 256)
COUNT_TRIANGLES = Kernel("graph.cu", "count_triangles", 128)
SCORE_EDGES = Kernel("graph.cu", "score_edges", 128)
SCORE_PAIRS = Kernel("graph.cu", "score_pairs", 128)
_FLOAT = np.dtype(np.float64)


class DeviceGraph:
    """``edges`` is the graph's pattern, with sorted rows and no loops or duplicates."""

    def __init__(self, device: Device, matrix: Matrix) -> None:
        self.device, self.args = device, cuda.Graph()
        # The values are ignored, and the transpose of a symmetric pattern is the same.
        given = replace(matrix, values=matrix.offsets[:0], transposed=False)
        edges = operands.prepared(device, given, given.values.dtype)
        no_values, edges.values = edges.values, edges.columns  # a sort moves some values
        status = operands.put_in_order(device, edges)
        edges.values, self._longest = no_values, status.b_longest
        if status.b_entries < edges.columns.size:
            edges.columns = edges.columns[: status.b_entries]
        # Half of the edges point up, unless there are loops or an edge has no reverse.
        if not self._use(edges) or status.falls or status.repeats:
            selection = Selection(device, status.b_entries)
            selection.mark(MARK_EDGES, self.args)
            if not self._use(selection.take(edges, selection.count())):
                raise asymmetric()

    def _use(self, edges: Matrix) -> bool:
        """Mark the edges that point up, and return whether they are half of all."""
        device, args, count = self.device, self.args, edges.columns.size
        self._sources, fault = device.reserve(4 * count + 4)
        self.edges, self._upward = edges, Selection(device, count)
        args.edges, args.fault, args.sources = csr_view(device, edges), fault, fault + 4
        self._for_each_edge(FIND_SOURCES)
        self._upward.mark(MARK_UPWARD, args)
        return 2 * self._upward.count() == count

    def _for_each_edge(self, kernel: Kernel) -> None:
        self.device.launch(kernel, self.edges.columns.size // kernel.threads + 1, self.args)

    def _for_each_pair(self, kernel: Kernel, pairs: int) -> None:
        degree = self.edges.columns.size / max(self.edges.rows, 1)
        launch_over_pairs(self.device, kernel, self.args, pairs, degree, self._longest)

    def _score_edges(self, counting: bool, meanwhile: Callable[[], None] | None = None) -> None:
        """Fill the arrays that the arguments name, and check that each edge has its reverse."""
        device, args, edges = self.device, self.args, self.edges
        count = edges.columns.size // 2
        upward = self._upward.take(edges, count)
        _owner, args.counts = device.reserve(4 * count)
        device.clear(args.counts, 4 * count)
        args.upward = csr_view(device, upward)
        if counting:
            self._for_each_pair(COUNT_TRIANGLES, count)
        self._for_each_edge(SCORE_EDGES)
        device.post(args.fault, 4)
        if meanwhile:
            meanwhile()
        if device.receive(ctypes.c_int).value:
            raise asymmetric()

    def jaccard(self) -> Matrix:
        device, edges = self.device, self.edges
        result = edges.with_arrays(None, None, device.empty(edges.columns.size, _FLOAT))

        def copy_pattern() -> None:
            result.offsets, result.columns = map(device.copied, (edges.offsets, edges.columns))

        self.args.weights = device.address(result.values)
        self._score_edges(True, copy_pattern)
        return result

    def jaccard_of(self, pairs: Array) -> Array:
        """``pairs`` is flat, checked, and int32."""
        device, args, count = self.device, self.args, pairs.size // 2
        self._score_edges(counting=False)
        weights = device.empty(count, _FLOAT)
        args.pairs, args.weights = device.address(pairs), device.address(weights)
        args.pair_count = count
        self._for_each_pair(SCORE_PAIRS, count)
        return weights

    def triangles(self) -> Array:
        twice = self.device.zeros(self.edges.rows, np.dtype(np.int64))
        self.args.triangles = self.device.address(twice)
        self._score_edges(counting=True)
        twice >>= 1
        return twice
