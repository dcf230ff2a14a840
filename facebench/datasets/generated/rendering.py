"""Ray casting a head into a picture, under a parallel projection."""

from dataclasses import dataclass

import numpy as np

from facebench.base.detection import Box
from facebench.base.kinds import FloatArray, IntArray
from facebench.datasets.generated.heads import Head, Material
from facebench.datasets.generated.painting import paint

_FACE_CENTRE = np.array((0, -0.18, 0.35), np.float32)
_FACE_SIDE = 1.7
"""The face's box reaches from the forehead to the chin."""

_BODY_TURN = 0.25
_BLEND = 0.035
"""The distance over which the ellipsoids' normals merge, which hides their seams."""


@dataclass(frozen=True)
class Look:
    """What varies between two sessions of one person."""

    light: FloatArray
    """The unit vector towards the lamp."""

    ambient: float
    exposure: FloatArray
    cloth: FloatArray
    smile: float

    @classmethod
    def draw(cls, random: np.random.Generator) -> "Look":
        """Draw a lamp, clothes and an expression."""
        light = np.array((random.uniform(-1.3, 1.3), random.uniform(-0.1, 0.9), 1), np.float32)
        return cls(
            light=light / np.linalg.norm(light),
            ambient=random.uniform(0.25, 0.55),
            exposure=(random.uniform(0.85, 1.15) * random.uniform(0.96, 1.04, 3)).astype("f4"),
            cloth=random.uniform(0.1, 0.6, 3).astype("f4"),
            smile=random.random() ** 2,
        )


def rotation(yaw: float, pitch: float, roll: float = 0) -> FloatArray:
    """Return the (3, 3) matrix from a head's axes to the camera's. Angles are in degrees.

    Positive yaw faces the picture's left, and positive pitch looks up.
    """
    angles = np.radians([yaw, pitch, roll])
    (cy, cp, cr), (sy, sp, sr) = np.cos(angles), np.sin(angles)
    turn = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    nod = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    tilt = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return np.asarray(tilt @ turn @ nod, dtype=np.float32)


def draw_head(
    canvas: FloatArray, head: Head, look: Look, box: Box, yaw: float, pitch: float, roll: float = 0
) -> None:
    """Draw a head and its shoulders over a (height, width, 3) canvas, with the face in `box`."""
    turned = rotation(yaw, pitch, roll)
    axes = np.where(head.on_body[:, None, None], rotation(_BODY_TURN * yaw, 0), turned)
    centres = np.einsum("kij,kj->ki", axes, head.centres)
    forms = (axes / head.radii[:, None, :] ** 2) @ axes.transpose(0, 2, 1)

    pixel = _FACE_SIDE / box.width
    middle = turned @ _FACE_CENTRE
    height, width = canvas.shape[:2]
    xs = middle[0] + pixel * (np.arange(width, dtype="f4") + 0.5 - box.x - box.width / 2)
    ys = middle[1] - pixel * (np.arange(height, dtype="f4") + 0.5 - box.y - box.height / 2)
    depth, nearest = _cast(xs, ys, centres, forms)

    rows, columns = np.nonzero(nearest >= 0)
    solid = nearest[rows, columns]
    points = np.stack([xs[columns], ys[rows], depth[rows, columns]])
    head_points = turned.T @ points
    material = head.materials[solid]
    colours = np.where(
        head.on_body[solid], 0.8 * head.skin[:, None], paint(head, head_points, look.smile, pixel)
    )
    strands = 1 + 0.18 * np.sin(
        41 * head_points[0] + 5 * np.sin(7 * head_points[1]) + 23 * head_points[2]
    )
    colours = np.where(material == Material.HAIR, head.hair[:, None] * strands, colours)
    colours = np.where(material == Material.CLOTH, look.cloth[:, None], colours)

    normals = _normals(points, centres, forms)
    diffuse = np.maximum(look.light @ normals, 0)
    sky = 0.85 + 0.25 * normals[1]
    halfway = look.light + np.array((0, 0, 1), "f4")
    gloss = np.maximum(halfway @ normals / np.linalg.norm(halfway), 0.5) ** 24
    shaded = colours * (look.ambient * sky + (1.05 - look.ambient) * diffuse) + 0.07 * gloss
    canvas[rows, columns] = (shaded * look.exposure[:, None]).T


def _cast(
    xs: FloatArray, ys: FloatArray, centres: FloatArray, forms: FloatArray
) -> tuple[FloatArray, IntArray]:
    """Find where each ray first meets an ellipsoid (p − c)ᵀ A (p − c) = 1.

    Returns
    -------
    The depth z and the ellipsoid's index, or −1 where there is none: each (len(ys), len(xs)).
    """
    depth = np.full((len(ys), len(xs)), -np.inf, np.float32)
    nearest = np.full(depth.shape, -1)
    reaches = np.sqrt(np.linalg.inv(forms).diagonal(axis1=1, axis2=2))
    for index, (centre, form, reach) in enumerate(zip(centres, forms, reaches, strict=True)):
        columns = slice(*np.searchsorted(xs, (centre[0] - reach[0], centre[0] + reach[0])))
        rows = slice(*np.searchsorted(-ys, (-centre[1] - reach[1], -centre[1] + reach[1])))
        x, y = xs[columns] - centre[0], ys[rows, None] - centre[1]
        linear = form[0, 2] * x + form[1, 2] * y
        constant = form[0, 0] * x * x + 2 * form[0, 1] * x * y + form[1, 1] * y * y - 1
        discriminant = linear * linear - form[2, 2] * constant
        z = centre[2] + (np.sqrt(np.abs(discriminant)) - linear) / form[2, 2]
        closer = (discriminant > 0) & (z > depth[rows, columns])
        depth[rows, columns][closer] = z[closer]
        nearest[rows, columns][closer] = index
    return depth, nearest


def _normals(points: FloatArray, centres: FloatArray, forms: FloatArray) -> FloatArray:
    """Return (3, n) unit normals: each ellipsoid's, weighted by how near it is to the point."""
    offsets = points - centres[:, :, None]
    gradients = forms @ offsets
    radii = np.sqrt(np.einsum("kin,kin->kn", offsets, gradients))
    lengths = np.sqrt(np.einsum("kin,kin->kn", gradients, gradients))
    distances = (radii - 1) * radii / lengths
    weights = np.exp(-np.minimum(distances / _BLEND, 30)) / lengths
    normals = np.einsum("kn,kin->in", weights, gradients)
    return np.asarray(normals / np.sqrt(np.einsum("in,in->n", normals, normals)))
