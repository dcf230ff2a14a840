"""Unfitted scikit-learn estimators as JSON values, so that runs and models hold them unpickled."""

import inspect
from functools import cache
from typing import Any

import numpy as np
from sklearn.utils import all_estimators

from facebench.errors import InputError


def estimator_to_json(value: Any) -> Any:
    """Return an estimator, or the value of a parameter, as JSON values.

    Raises `InputError` for anything but scikit-learn's own estimators and plain values.
    """
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return list(map(estimator_to_json, value))
    if isinstance(value, tuple):
        return {"tuple": estimator_to_json(list(value))}
    if isinstance(value, dict):
        return {"dict": estimator_to_json(list(map(list, value.items())))}
    return _estimator_to_json(value)


def _estimator_to_json(value: Any) -> dict[str, Any]:
    name = type(value).__name__
    if not value.__class__.__module__.startswith("sklearn.") or name not in _classes():
        raise InputError(f"{name} is not one of scikit-learn's own estimators, nor a plain value")
    # Defaults are left out, since scikit-learn retires parameters.
    defaults = inspect.signature(type(value)).parameters
    parameter_items = value.get_params(deep=False).items()
    parameters = {
        key: estimator_to_json(item)
        for key, item in parameter_items
        if repr(item) != repr(defaults[key].default)
    }
    return {"estimator": name, "parameters": parameters}


def estimator_from_json(record: Any) -> Any:
    """Take back what `estimator_to_json` returned."""
    match record:
        case list():
            return list(map(estimator_from_json, record))
        case {"tuple": items}:
            return tuple(estimator_from_json(items))
        case {"dict": items}:
            return dict(estimator_from_json(items))
        case {"estimator": name, "parameters": parameters}:
            if name not in _classes():
                raise InputError(f"This version of scikit-learn has no estimator {name}.")
            # A received file must not choose where a pipeline keeps its pickles.
            arguments = {
                key: estimator_from_json(item)
                for key, item in parameters.items()
                if key != "memory"
            }
            return _classes()[name](**arguments)
    return record


@cache
def _classes() -> dict[str, type]:
    """Return the estimators by name, less those that can read files, as for text."""
    estimators = all_estimators()
    return {name: cls for name, cls in estimators if "feature_extraction" not in cls.__module__}
