import numpy as np
import pytest

from facebench_protocols.qmul_trajectories import drift, head_movements


def test_drift_has_unit_variance_and_the_stated_correlation_at_every_frame():
    x = drift(np.random.default_rng(0), 20_000, 30)
    np.testing.assert_allclose(x.std(axis=0), 1, atol=0.03)
    np.testing.assert_allclose((x[:, 1:] * x[:, :-1]).mean(axis=0), 0.9, atol=0.04)
    assert np.mean(x[..., 0] * x[..., 1]) == pytest.approx(0, abs=0.02)


def test_heads_move_smoothly_and_cover_all_views_evenly():
    poses = head_movements(np.random.default_rng(0), 5000, 30)
    assert (np.abs(poses) <= (90, 30)).all()
    speed = np.sqrt(np.mean(np.diff(poses, axis=1) ** 2, axis=(0, 1)))
    np.testing.assert_allclose(speed, (6, 3), rtol=0.05)
    quartiles = np.percentile(poses[:, -1], [25, 50, 75], axis=0) / (90, 30)
    np.testing.assert_allclose(quartiles.T, [[-0.5, 0, 0.5]] * 2, atol=0.05)
