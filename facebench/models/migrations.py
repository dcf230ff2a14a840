"""Bringing the headers of stored models up to the current format."""

from typing import Any

from facebench._archive import Migrations


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Record the task and the cropping as parts.

    A threshold of version 1 has no normalisation, and is read as an `EmpiricalThreshold`.
    """
    task = {"name": header["task"], "parameters": {}}
    cropping = header["cropping"] and _cropping_from_version_1(header["cropping"])
    renamed = {f"cropping/{name}": f"cropping/detector/{name}_" for name in ("mean", "weights")}
    return header | {"task": task, "cropping": cropping, "aligners": [], "renamed_arrays": renamed}


def _cropping_from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 wrapped the cascade in a search of its own, which is now a detector."""
    name, parameters = old["detector"], old["parameters"]
    if name == "cascade":
        name, parameters = "frontal", parameters | {"tiled_from": 480, "doubted_below": 0}
    if old["by_skin"]:
        name, parameters = "skin", parameters | {"by_region": False}
    tracked = name and not old["by_skin"]
    return {
        "size": old["size"],
        "detector": name and {"name": name, "parameters": parameters},
        "window": old["window"],
        "tracker": {"name": "kalman", "parameters": {}} if tracked else None,
        "needs_box": False,
    }


def _from_version_2(header: dict[str, Any]) -> dict[str, Any]:
    """Version 3 only adds fields, whose defaults crop and decide as version 2 did."""
    return header


MIGRATIONS: Migrations = {1: _from_version_1, 2: _from_version_2}
"""A migration may list "renamed_arrays": each old name, with its new one."""
