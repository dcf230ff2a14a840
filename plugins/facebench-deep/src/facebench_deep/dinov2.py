"""DINOv2's self-supervised features (Oquab et al. 2023)."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Le, MultipleOf

from facebench import Citation, FloatArray, ParameterError, Pictures, View
from facebench.base import Value
from facebench_deep.batches import in_batches, network_input, unit_length
from facebench_deep.pretrained import NamedWeights, is_offline

OQUAB_2023 = Citation(
    "M. Oquab et al. DINOv2: Learning robust visual features without supervision. "
    "arXiv:2304.07193, 2023.",
    """@misc{oquab2023dinov2,
  author        = {Oquab, Maxime and others},
  title         = {{DINOv2}: Learning Robust Visual Features without Supervision},
  year          = {2023},
  eprint        = {2304.07193},
  archivePrefix = {arXiv}
}""",
)

_PATCH = 14
_CELLS = 4
_MEAN = (123.675, 116.28, 103.53)
_STD = (58.395, 57.12, 57.375)
_FILES = ("model.safetensors", "config.json")


class Dinov2(NamedWeights):
    """DINOv2, a pretrained vision transformer.

    The weights are downloaded on first use. They were learned without labels, from pictures that
    may show test people.

    Parameters
    ----------
    side
        The side of the input, a multiple of 14. The cost grows a little faster than its square.
    pooling
        "grid" averages the patches' tokens in 4 × 4 cells, and so keeps where things are. "mean"
        averages them all, and "class" takes the class token. The result has length 1.
    model
        A name on the Hugging Face Hub, or a folder with config.json and model.safetensors.
    colour
        Whether faces are cut in colour at `side`. If not, the protocol's grey crops are resized.
    """

    name = "dinov2"
    citations = (OQUAB_2023,)
    trained_on = "142 million pictures from the web, without labels (LVD-142M)"
    stored_defaults: ClassVar[Mapping[str, Value]] = {"colour": False}

    def __init__(
        self,
        side: Annotated[int, Ge(56), Le(518), MultipleOf(_PATCH)] = 112,
        pooling: Literal["grid", "mean", "class"] = "grid",
        model: str = "facebook/dinov2-small",
        colour: bool = True,
    ) -> None:
        self.side = side
        self.pooling = pooling
        self.model = model
        self.colour = colour

    @property
    def view(self) -> View | None:  # type: ignore[override]
        """The pictures that it wants."""
        return View(self.side, colour=True) if self.colour else None

    def check(self) -> None:
        super().check()
        self.files()

    def files(self) -> Sequence[Path]:
        folder = Path(self.model).expanduser()
        if not folder.is_dir():
            return [_from_hub(self.model, name) for name in _FILES]
        if missing := [name for name in _FILES if not (folder / name).is_file()]:
            raise ParameterError(f"{folder} lacks {missing[0]}. Set dinov2.model to a whole model.")
        return [folder / name for name in _FILES]

    def transform(self, X: Pictures) -> FloatArray:
        self.check()
        import torch

        network = _network(self.files()[0].parent, self.fingerprint())

        def embed(pictures: Pictures) -> FloatArray:
            torch.set_num_threads(1)  # OpenMP keeps this for each thread
            batch = network_input(pictures, (self.side, self.side), _MEAN, _STD)
            with torch.inference_mode():
                return self._pooled(network(torch.from_numpy(batch)).last_hidden_state)

        threads = torch.get_num_threads()
        try:
            return in_batches(embed, X)
        finally:
            torch.set_num_threads(threads)

    def _pooled(self, tokens: Any) -> FloatArray:
        """Turn (n, n_tokens, width), the class token first and the patches last, into vectors."""
        from torch.nn.functional import adaptive_avg_pool2d

        if self.pooling == "class":
            return unit_length(tokens[:, 0].numpy())
        across = self.side // _PATCH
        patches = tokens[:, -(across**2) :].mT.unflatten(2, (across, across))
        cells = adaptive_avg_pool2d(patches, _CELLS if self.pooling == "grid" else 1)
        return unit_length(np.asarray(cells.flatten(1).numpy()))


def _from_hub(model: str, name: str) -> Path:
    """Prefer the copy on disk, so that a run needs no network and its weights stay the same."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(model, name), str):
            return Path(cached)
        if is_offline():
            raise OSError("FACEBENCH_OFFLINE is set")
        return Path(hf_hub_download(model, name))
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].removesuffix(".")
        raise ParameterError(
            f"{model} is not a folder, and its {name} can't be downloaded: {cause}. Set "
            "dinov2.model to a folder that holds the model."
        ) from error


@functools.lru_cache(maxsize=1)  # a data set of clips comes one clip at a time
def _network(folder: Path, fingerprint: str) -> Any:
    from transformers import AutoModel
    from transformers.utils.logging import disable_progress_bar

    disable_progress_bar()  # each worker would draw its own across facebench's
    network = AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, dtype="float32"
    )
    if not network.config.model_type.startswith("dinov2"):
        raise ParameterError(f"{folder} holds a {network.config.model_type}. Name a DINOv2 model.")
    return network
