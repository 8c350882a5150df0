"""The options of one product, as the layers below the public functions see them."""

import numbers
from dataclasses import dataclass, field

import numpy as np

from acspgemm.pruning.rule import Rule
from acspgemm.report import Report


def checked_device(name: str) -> str:
    if not (isinstance(name, str) and name in ("auto", "gpu", "cpu")):
        raise ValueError(f"device must be 'auto', 'gpu' or 'cpu', not {name!r}")
    return name


@dataclass(slots=True)
class Options:
    device: str = "auto"
    exact: bool = False
    memory_limit: int | None = None
    progress: bool = False
    report: Report | None = None
    dtype: np.dtype = field(default=np.dtype(np.float64))  # of the sums
    wide: bool = False  # int64 indices, even where int32 would do
    alpha: np.ndarray | None = None  # one value, of the result's type
    keep_zeros: bool = False
    rule: Rule | None = None  # for pruning

    def __post_init__(self) -> None:
        checked_device(self.device)
        limit = self.memory_limit
        if limit is not None and not (isinstance(limit, numbers.Real) and limit >= 1):
            raise ValueError(f"memory_limit must be a positive number of bytes, not {limit!r}")

    @property
    def result_dtype(self) -> np.dtype:
        return self.dtype if self.alpha is None else self.alpha.dtype
