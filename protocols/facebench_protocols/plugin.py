"""Registers the built-in protocols, as any other package would."""

from facebench import Part, hookimpl
from facebench_protocols.ar import Ar
from facebench_protocols.cfp import Cfp
from facebench_protocols.crossings import Crossings
from facebench_protocols.demo import Demo
from facebench_protocols.demo_video import DemoVideo
from facebench_protocols.folder import Folder
from facebench_protocols.frgc1 import Frgc1
from facebench_protocols.frgc2 import Frgc2
from facebench_protocols.lfw import Lfw
from facebench_protocols.lfw_pairs import LfwPairs
from facebench_protocols.lfw_sets import LfwSets
from facebench_protocols.manifest import ManifestFile
from facebench_protocols.orl import Orl
from facebench_protocols.otb import Otb
from facebench_protocols.pairs import PairsFile
from facebench_protocols.pointing04 import Pointing04
from facebench_protocols.pointing04_detection import Pointing04Detection
from facebench_protocols.pointing04_naming import Pointing04Naming
from facebench_protocols.qmul_clips import QmulClips
from facebench_protocols.qmul_pose import QmulPose
from facebench_protocols.qmul_trajectories import QmulTrajectories
from facebench_protocols.qmul_views import QmulViews
from facebench_protocols.scores import GivenScore, ScoreFiles
from facebench_protocols.wider import Wider
from facebench_protocols.youtube_celebrities import YoutubeCelebrities


@hookimpl
def facebench_parts() -> list[type[Part]]:
    """Return the protocols, in the order in which they are listed, and a kernel of theirs."""
    return [
        Demo,
        Pointing04,
        Orl,
        Lfw,
        LfwPairs,
        LfwSets,
        Cfp,
        Ar,
        Frgc1,
        Frgc2,
        YoutubeCelebrities,
        QmulViews,
        QmulPose,
        QmulTrajectories,
        QmulClips,
        Pointing04Detection,
        Wider,
        Pointing04Naming,
        Otb,
        Crossings,
        DemoVideo,
        Folder,
        ManifestFile,
        PairsFile,
        ScoreFiles,
        GivenScore,
    ]


@hookimpl
def facebench_defaults() -> dict[str, str]:
    """Return the default protocols for comparing and for training video models."""
    return {"protocol": "demo", "scenes": "pointing04-detection", "scene-manifest": "manifest"}
