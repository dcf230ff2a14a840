"""Any PyTorch network as a representation."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np

from facebench import InputError, Pictures, Representation, representation
from facebench_deep.onnx_model import PRESETS
from facebench_deep.pretrained import UNKNOWN_DATA

_PRESETS: dict[str, dict[str, Any]] = {
    **{name: preset._asdict() for name, preset in PRESETS.items()},
    "imagenet": {"size": 224, "mean": (123.675, 116.28, 103.53), "std": (58.395, 57.12, 57.375)},
}


def from_torch(
    module: Any,
    preset: str | None = None,
    *,
    size: int | tuple[int, int] | None = None,
    mean: float | Sequence[float] | None = None,
    std: float | Sequence[float] | None = None,
    template: str | None = None,
    channels: Literal["rgb", "bgr"] = "rgb",
    batch_size: int = 32,
    device: str | None = None,
    name: str | None = None,
    trained_on: str = UNKNOWN_DATA,
) -> Representation:
    """Make a representation of a network, which runs in batches and in evaluation mode.

    Parameters
    ----------
    module : torch.nn.Module
        Takes (n, 3, height, width). Of several outputs, `pooler_output` or else the first is taken.
        It is not copied, so each comparison sees the weights that it has then.
    preset
        "imagenet" (224 pixels, ImageNet's mean and std, unaligned), or one of those of `Onnx`:
        "arcface", "arcface-mxnet", "sface" or "facenet".
    size, mean, std, template
        These override the preset's. Without a preset, the first three are needed. The input is
        (level − mean) / std, for levels from 0 to 255, with one number or three for red, green and
        blue. The template is the name of an aligner, or "unaligned".
    channels
        The order in which the network takes the colours.
    batch_size
        The largest number of faces in one call.
    device
        Where the module is moved to. By default, one on the CPU goes to a GPU if there is one.
    name
        What chains and rows call it. By default, the module's class in lower case.
    trained_on
        Its training data, which its rows state.

    Returns
    -------
    Representation
        For `facebench.compare` or `facebench.embed`, or to assign to a name in a plugin file.
    """
    import torch

    if not isinstance(module, torch.nn.Module):
        raise InputError(
            f"from_torch takes a torch.nn.Module, and got {type(module).__name__}. Load weights "
            "into their network first, or put a function under @facebench.representation."
        )
    overrides = {"size": size, "mean": mean, "std": std, "template": template}
    settings = _settings(preset, overrides, channels)
    levels = [np.ravel(settings[key]).tolist() for key in ("mean", "std")]
    order = [2, 1, 0] if channels == "bgr" else [0, 1, 2]
    accelerator = (
        torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
    )
    if device or (accelerator and all(weights.is_cpu for weights in module.parameters())):
        module.to(device or accelerator)

    def embed(faces: Pictures) -> Any:
        """A PyTorch network."""
        like = next(module.parameters(), torch.empty(0))
        offsets, scales = (torch.tensor(values, device=like.device) for values in levels)
        batch = (torch.from_numpy(faces).to(like.device).float() - offsets) / scales
        with torch.no_grad(), _evaluating(module):
            output = module(batch[..., order].permute(0, 3, 1, 2).contiguous().to(like.dtype))
        if isinstance(output, Mapping):
            output = output.get("pooler_output", list(output.values()))
        output = output[0] if isinstance(output, tuple | list) else output
        return output.flatten(1) if output.ndim > 2 else output

    return representation(
        embed,
        size=settings["size"],
        template=None if template == "unaligned" else settings.get("template"),
        batch_size=batch_size,
        name=name or type(module).__name__,
        trained_on=trained_on,
    )


def _settings(preset: str | None, overrides: Mapping[str, Any], channels: str) -> dict[str, Any]:
    """Apply the arguments to a preset. A wrong input raises no error later, so none is guessed."""
    settings = _PRESETS.get(preset or "", {}) | {
        key: value for key, value in overrides.items() if value is not None
    }
    if (preset and preset not in _PRESETS) or not {"size", "mean", "std"} <= settings.keys():
        raise InputError(
            "from_torch must be told how the network's pictures are prepared. Give a preset "
            f"({', '.join(_PRESETS)}), or else size, mean and std."
        )
    if {np.size(settings["mean"]), np.size(settings["std"])} - {1, 3}:
        raise InputError("from_torch takes one mean and std, or one for each of three channels.")
    if np.min(settings["std"]) < 1:
        raise InputError(
            f"from_torch takes mean and std in levels from 0 to 255, and std is {settings['std']}. "
            "Multiply torchvision's values by 255."
        )
    if channels not in ("rgb", "bgr"):
        raise InputError(f"from_torch takes the channels 'rgb' or 'bgr', and got {channels!r}.")
    return settings


@contextmanager
def _evaluating(module: Any) -> Iterator[None]:
    """Use evaluation mode, and put each layer's own mode back for a training that may go on."""
    modes = {layer: layer.training for layer in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for layer, is_training in modes.items():
            layer.training = is_training
