"""An estimator's parameters as JSON, and back."""

from typing import Any

import numpy as np

from gdmaps.errors import InputError, Parameter
from gdmaps.gradients.cell_field import CellField
from gdmaps.gradients.estimators import LocalLinear
from gdmaps.inputs.targets import is_missing


def refusal(value: object, parameter: str) -> InputError:
    """The error for something that a file cannot hold."""
    return InputError(
        Parameter(parameter),
        f" holds a {type(value).__name__} from {type(value).__module__}, which a gdmaps file "
        "cannot hold, since loading one runs no code. Use pickle or joblib instead.",
    )


def as_json(value: Any, name: str) -> Any:
    """One parameter. What JSON has no type for becomes {its class: its state}."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if value is None or isinstance(value, str | int | float):
        return value
    if name == "unlabeled" and is_missing(np.array([value], object)).all():
        return None  # which says the same
    if isinstance(value, tuple | list):
        return [as_json(item, name) for item in value]
    if isinstance(value, np.random.RandomState):
        return {"RandomState": as_json(value.get_state(legacy=True), name)}
    if isinstance(value, np.random.Generator) and type(value.bit_generator) is np.random.PCG64:
        return {"Generator": value.bit_generator.state}
    if type(value) in (CellField, LocalLinear):
        return {type(value).__name__: {k: as_json(v, name) for k, v in value.get_params().items()}}
    raise refusal(value, name)


def from_json(value: Any) -> Any:
    """The reverse of `as_json`."""
    match value:
        case list():
            return tuple(map(from_json, value))
        case {"RandomState": state}:
            (legacy := np.random.RandomState()).set_state(tuple(state))
            return legacy
        case {"Generator": state}:
            (generator := np.random.Generator(np.random.PCG64())).bit_generator.state = state
            return generator
        case {"CellField": given}:
            return CellField(from_json(given["random_state"]))
        case {"LocalLinear": given}:
            return LocalLinear(**given)
    return value
