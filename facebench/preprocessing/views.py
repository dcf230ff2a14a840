"""Getting samples in the view that a representation asks for."""

import numpy as np

from facebench.base.kinds import Array, object_array
from facebench.base.protocol import Request
from facebench.base.samples import Samples
from facebench.base.views import View, ViewKey
from facebench.io.arrays import as_picture
from facebench.io.photos import Photo
from facebench.preprocessing.crops import crop_picture
from facebench.preprocessing.pictures import PictureSource
from facebench.preprocessing.regions import Region


def in_view(samples: Samples, view: ViewKey, request: Request | None = None) -> Array:
    """Return all samples in a view: cut from their source if there is one, and else resized.

    Parameters
    ----------
    samples
    view
        A `View`, the name of an embedding, or None for the samples as they are.
    request
        For samples without a source: the plugin files, threads and cache that aligning may use.

    Returns
    -------
    array
        As `SampleSource.cut` returns it.
    """
    if view is None:
        return samples.data
    if isinstance(view, str):
        return samples.embeddings[view]
    if samples.data[0].shape[samples.kind == "clips" :] == view.shape and not view.template:
        return samples.data
    return samples.source.cut(view) if samples.source else resize_to(samples.data, view, request)


def resize_to(data: Array, view: View, request: Request | None = None) -> Array:
    """Convert a stack of crops, or an array of clips, to a view's size, colour and template."""
    if data.dtype == object:
        return object_array([resize_to(clip, view, request) for clip in data])
    if view.template:
        whole = [Region()] * len(data)
        return PictureSource(list(map(Photo, data)), whole, request or Request()).cut(view)
    if data.shape[1:] == view.shape and data.dtype == np.uint8:
        return data
    return np.stack([crop_picture(as_picture(picture, view.colour), view.size) for picture in data])
