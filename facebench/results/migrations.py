"""Bringing the headers of stored runs and reports up to the current format."""

from collections.abc import Mapping
from itertools import product
from pathlib import PurePath
from typing import Any

from facebench.errors import Failure

_SEARCH_OF_VERSION_1 = {"tiled_from": 480, "doubted_below": 0}
_PLANS_OF_VERSION_1: Mapping[str, Mapping[str, Any]] = {
    "Not cropped": {"account": "Not cropped, as in the recorded run."},
    "Cropped to the head by skin colour": {
        "account": "Cropped to the head by skin colour, as in the recorded run.",
        "detector": {"name": "skin", "parameters": _SEARCH_OF_VERSION_1 | {"by_region": False}},
    },
    "Cropped to the face that": {
        "account": "Cropped to the face, as in the recorded run.",
        "detector": {"name": "frontal", "parameters": _SEARCH_OF_VERSION_1},
    },
}
"""Each `CropPlan`, by the words with which version 1 announced it."""

_DIAGNOSTICS = {"support_share": "The fraction of the training samples that are support vectors."}


def run_from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Sort the people and the poses into a target, units and columns, and add the decisions."""
    people, pose, is_pose = header["people"], header["pose"], header["task"] == "pose"
    angles = {} if pose is None else {"yaw": pose[:, 0], "pitch": pose[:, 1]}
    metrics = [
        m | {"average": m["average"].replace("people", "classes")} for m in header["metrics"]
    ]
    return header | {
        "target": pose if is_pose else people,
        "target_names": list(angles) if is_pose else ["label"],
        "units": people,
        "unit_name": "stretches of frames" if header["task"] == "tracking" else "people",
        "columns": {"person": people, **angles},
        "n_leading": 2 if is_pose else 1,
        "metrics": metrics,
        "rows": [row | {"diagnostic_descriptions": _DIAGNOSTICS} for row in header["rows"]],
        "protocol_is_object": header["options"]["protocol"] == "arrays",
        "decisions": decisions_of_version_1(header["options"], header["facts"].get("cropping", "")),
    }


def run_from_version_2(header: dict[str, Any]) -> dict[str, Any]:
    """Type the statuses and the decisions, and mark the failures to acquire.

    Those showed only by their empty labels.
    """
    for row in header["rows"]:
        status = row.pop("status")
        row["failure"] = None if status == "ok" else Failure.from_stored(status)
    for outcome in (outcome for row in header["rows"] for outcome in row["outcomes"]):
        predicted = outcome["columns"].get("predicted")
        if predicted is not None and predicted.dtype.kind == "U" and (predicted == "").any():
            outcome["columns"]["failed_to_acquire"] = predicted == ""
    return with_typed_decisions(header)


def with_typed_decisions(header: dict[str, Any]) -> dict[str, Any]:
    """Restate the decisions of a run or report of version 2, which used keys as flags."""
    decisions = [
        {
            "cropping": stored.get("cropping"),
            "near_copies": stored.get("copies"),
            "tests_strangers": not stored or "strangers" in stored,
            "read_pictures": "pictures" not in stored,
        }
        for stored in header.get("decisions", ())
    ]
    return header | {"decisions": decisions}


def decisions_of_version_1(options: Mapping[str, Any], account: str) -> list[dict[str, Any]]:
    """Return the decisions of a run or report that stated its cropping in words only.

    Version 1 kept only identical samples together.

    Parameters
    ----------
    options
        As stored.
    account
        Text that holds what the run said about cropping its first variant.
    """
    swept = {
        key: values for key, values in options.get("set", {}).items() if key.startswith("protocol.")
    }
    variants = [dict(zip(swept, values, strict=True)) for values in product(*swept.values())]
    crops = [variant.get("protocol.crop", "auto") for variant in variants]
    # An automatic choice that the text doesn't state is made again, by today's rule.
    stated = account if crops[0] == "auto" else ""
    return [{"cropping": _plan_of_version_1(crop, stated), "copies": []} for crop in crops]


def _plan_of_version_1(crop: str, account: str) -> dict[str, Any] | None:
    """Restate ``--crop``, or what "auto" said that it chose, as the fields of a `CropPlan`."""
    if crop != "auto":
        account = "Not cropped" if crop == "none" else "Cropped to the face that"
    for words, plan in _PLANS_OF_VERSION_1.items():
        if words in account:
            is_model_file = bool(PurePath(crop).suffix)  # it takes only the search's parameters
            if crop not in ("auto", "none", "cascade") and not is_model_file:
                plan = {**plan, "detector": {"name": crop, "parameters": {}}}
            return {**plan, "keeps_stills": False}
    return None
