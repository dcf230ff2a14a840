"""Detecting and cropping the face in whole photos, the same way for a run and for its model.

Start at `crop_set`. It asks `planning` for a `CropPlan`, or takes that of a stored run. The planner
judges a sample of the set with `evidence`, `boxes` and `framing`, and turns the plan into the
`FaceCropper` of `cropper`. `sets` then applies that to every picture or clip.
"""
