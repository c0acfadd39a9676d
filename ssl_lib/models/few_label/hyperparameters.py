"""The default classifier's constructor parameters."""

from dataclasses import dataclass, fields
from numbers import Integral, Real

_POSITIVE = ("n_components", "n_neighbors", "metric_shrinkage", "alpha")


@dataclass(eq=False, repr=False, kw_only=True)
class Hyperparameters:
    """`FewLabelClassifier` documents each parameter."""

    n_components: int = 128
    whitening: float = 0.25
    metric_shrinkage: float = 0.2
    n_neighbors: int = 10
    smoothing: float = 1.0
    max_text_bias: float = 0.2
    alpha: float = 0.5
    graph_weight: float = 5.0
    text_weight: float = 1.5
    stacking_scale: float = 3.0
    self_training_weight: float = 1.0
    size_tolerance: float = 2.0

    def _validate_hyperparameters(self) -> None:
        for field in fields(Hyperparameters):
            value, is_positive = getattr(self, field.name), field.name in _POSITIVE
            kind, noun = (Integral, "an integer") if field.type is int else (Real, "a number")
            if not (isinstance(value, kind) and 0 <= value < 1e9 and (value or not is_positive)):  # type: ignore[operator]
                bound = "> 0" if is_positive else ">= 0"
                raise ValueError(f"{field.name} must be {noun} {bound} and < 1e9; got {value!r}.")
