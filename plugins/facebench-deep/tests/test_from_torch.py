"""`from_torch`, against the same modules called by hand."""

import numpy as np
import pytest

import facebench
from facebench_deep import from_torch

torch = pytest.importorskip("torch")

FACES = np.random.default_rng(0).integers(0, 256, (11, 16, 16, 3), np.uint8)
PLAIN = {"size": 16, "mean": 127.5, "std": 127.5}


@pytest.fixture
def network():
    torch.manual_seed(0)
    layers = [torch.nn.Conv2d(3, 40, 8, 8), torch.nn.BatchNorm2d(40), torch.nn.Dropout()]
    return torch.nn.Sequential(*layers)


def test_it_prepares_batches_in_evaluation_mode_and_leaves_the_modes_as_they_were(network):
    network[0].eval()
    mean, std = np.array([10, 20, 30]), np.array([40, 50, 60])
    part = from_torch(network, size=16, mean=mean, std=std, channels="bgr", batch_size=4)
    vectors = facebench.embed(FACES, part, crop="none").vectors
    assert [layer.training for layer in network] == [False, True, True]
    batch = ((FACES - mean) / std)[..., ::-1].transpose(0, 3, 1, 2).astype("f4")
    expected = network.eval()(torch.from_numpy(batch)).flatten(1).detach()
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


@pytest.mark.parametrize(
    "wrap", [lambda x: (x, x.norm(dim=1)), lambda x: {"other": -x, "pooler_output": x}]
)
def test_it_takes_the_embedding_among_several_outputs(network, wrap):
    expected = from_torch(network.double(), **PLAIN).transform(FACES)
    network.register_forward_hook(lambda module, inputs, output: wrap(output))
    np.testing.assert_array_equal(from_torch(network, **PLAIN).transform(FACES), expected)


def test_the_cache_follows_a_training_step_and_the_weights_have_their_size(network):
    part = from_torch(network, **PLAIN)

    def compare(**options):
        pins = {"protocol.size": 16}
        frame = facebench.compare("demo", part, set=pins, jobs=1, **options).frame
        return frame[frame.method.str.startswith("sequential+")].set_index("metric").value

    first = compare()
    assert compare().equals(first)
    assert first.megabytes == round(4 * 40 * (3 * 64 + 1 + 4) / 1e6, 2)
    with torch.no_grad():
        network[0].weight[1:] = 0
    assert first.iloc[0] != compare().iloc[0] == compare(cache=False).iloc[0]


def test_a_preset_sets_the_view(network):
    assert from_torch(network, "arcface").view == facebench.View(112, True, "arcface")
    assert from_torch(network, "arcface", template="unaligned").view == facebench.View(112, True)
    assert from_torch(network, "imagenet").view == facebench.View(224, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give a preset"),
        ({"preset": "imagnet", **PLAIN}, "imagenet"),
        ({"preset": "imagenet", "std": (0.229, 0.224, 0.225)}, "by 255"),
        ({**PLAIN, "mean": (1, 2)}, "one for each of three"),
        ({**PLAIN, "channels": "BGR"}, "'rgb' or 'bgr'"),
        ({**PLAIN, "module": {"weight": 1}}, "got dict"),
    ],
)
def test_it_guesses_nothing(network, options, message):
    with pytest.raises(facebench.InputError, match=message):
        from_torch(**{"module": network} | options)


def test_a_bare_module_is_shown_the_line_to_write(network):
    with pytest.raises(facebench.InputError, match=r"from_torch\(module"):
        facebench.compare("demo", network)
