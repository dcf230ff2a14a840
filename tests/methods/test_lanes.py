import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = """
import numpy as np
from benchmarks.plain_forms import gist, group_matrix, lie_distance
from facebench_methods import lie_distances
from facebench_methods.loops.lanes import lane_count
from facebench_methods.representations.gist import PatchSequences

assert lane_count() == 4
random = np.random.default_rng(0)
rows = np.eye(6, 9) + np.triu(random.normal(0, 0.03, (7, 6, 9)))
expected = [lie_distance(group_matrix(rows[0]), group_matrix(other)) for other in rows[1:]]
np.testing.assert_allclose(lie_distances(rows[:1], rows[1:])[0], expected, rtol=1e-4)
pictures = random.integers(0, 256, (1, 18, 21), np.uint8)
ours = PatchSequences(scan="raster").transform(pictures)[0]
np.testing.assert_allclose(ours, gist(pictures[0]), atol=2e-5)
"""


@pytest.mark.slow
def test_the_loops_run_on_a_processor_without_wide_vectors():
    generic = {**os.environ, "NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-c", SCRIPT], env=generic, cwd=root, check=True)
