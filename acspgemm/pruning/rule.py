"""What a pruned product keeps."""

import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from acspgemm.matrix import Matrix
from acspgemm.pruning import ranking


@dataclass(frozen=True)
class Rule:
    """The rows and columns here are those of the result's arrays, so they swap for CSC."""

    mask: Matrix | None = None
    complement: bool = False
    least_key: int = 0
    top_k: int = 0  # or none
    by_columns: bool = False
    magnitude: bool = False


@dataclass(slots=True)
class Request:
    """The pruning arguments of ``matmul``, as the caller gave them."""

    mask: Any
    complement: bool
    threshold: Any
    top_k: Any
    axis: Any
    magnitude: bool

    def __bool__(self) -> bool:
        if self.complement and self.mask is None:
            raise ValueError("complement=True needs a mask")
        return not (self.mask is None and self.threshold is None and self.top_k is None)

    def rule(self, mask: Matrix | None, dtype: np.dtype, transposed: bool) -> Rule:
        threshold, k = self.threshold, self.top_k
        if self.axis not in (0, 1, -1, -2):
            raise ValueError(f"axis must be 1 for rows or 0 for columns, not {self.axis!r}")
        if k is not None and not (isinstance(k, numbers.Integral) and int(k) >= 1):
            raise ValueError(f"top_k must be a whole number from 1 up, not {k!r}")
        if threshold is not None and (
            not isinstance(threshold, int | float | np.integer | np.floating)
            or math.isnan(threshold)
        ):
            raise ValueError(f"threshold must be a real int or float, not {threshold!r}")
        if not (threshold is None and k is None):
            if dtype.kind == "c" and not self.magnitude:
                raise ValueError("complex values have no order; pass magnitude=True")
            if dtype.char in "gG" and np.finfo(dtype).bits > 64:
                raise ValueError(f"threshold and top_k do not take {dtype}; use 64-bit parts")
        least = 0
        if threshold is not None:
            plain = threshold.item() if isinstance(threshold, np.integer) else threshold
            least = ranking.least_key_above(plain, dtype, bool(self.magnitude))
        by_columns = k is not None and (self.axis in (0, -2)) != transposed
        top_k = min(int(k or 0), 2**31 - 2)
        return Rule(mask, bool(self.complement), least, top_k, by_columns, bool(self.magnitude))
