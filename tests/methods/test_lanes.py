"""The vector loops at each width: those that this machine can run, and the assembly of all."""

import re

import numpy as np
import pytest

from benchmarks import plain_forms
from facebench_methods import lie_distances
from facebench_methods.kernels.kl import KullbackLeibler
from facebench_methods.kernels.martin import SOFTENING, Martin
from facebench_methods.loops import processor
from facebench_methods.loops.lanes import Lanes, Numbers, compiled, in_lanes, loop, scratch
from facebench_methods.loops.processor import Processor
from facebench_methods.representations.gist import PatchSequences

X86 = "x86_64-unknown-linux-gnu"
PROCESSORS = {
    "AVX-512": (Processor(X86, "skylake-avx512", ""), 64, 32),
    "AVX2": (Processor(X86, "znver3", ""), 32, 16),
    "SSE2": (Processor(X86, "generic", ""), 16, 16),
    "NEON": (Processor("aarch64-unknown-linux-gnu", "neoverse-n1", ""), 16, 32),
}

RANDOM = np.random.default_rng(0)
MODELS = np.eye(40, 55) + np.triu(RANDOM.normal(0, 0.01, (5, 40, 55)))
MODELS[:, :, 40:] *= 30
SEQUENCES = RANDOM.normal(size=(5, 16, 50)).astype(np.float32)
PICTURE = RANDOM.integers(0, 256, (18, 21), np.uint8)


def first_against_the_rest(kernel):
    return kernel.pairwise(kernel.prepare(SEQUENCES[:1]), kernel.prepare(SEQUENCES[1:]))[0]


LOOPS = {
    "lg": lambda: lie_distances(MODELS[:1], MODELS[1:])[0],
    "martin": lambda: first_against_the_rest(Martin()),
    "kl": lambda: first_against_the_rest(KullbackLeibler().fit(SEQUENCES)),
    "gist": lambda: PatchSequences(scan="raster").transform(PICTURE[None])[0],
}


def plain(name):
    if name == "gist":
        return plain_forms.gist(PICTURE)
    if name == "lg":
        first, *rest = map(plain_forms.group_matrix, MODELS)
        return [plain_forms.lie_distance(first, other) for other in rest]
    if name == "martin":
        first, *rest = (
            plain_forms.observability(plain_forms.own_model(y, 14), 3) for y in SEQUENCES
        )
        return [plain_forms.martin_divergence(first, other, SOFTENING) for other in rest]
    first, *rest = models = [plain_forms.own_model(y, 12) for y in SEQUENCES]
    variance = 0.3 * np.mean([model.x**2 for model in models])
    return [plain_forms.kl_divergence(first, other, variance) for other in rest]


@pytest.mark.parametrize("name", LOOPS)
def test_a_processor_without_wide_vectors_gives_the_plain_form(name, monkeypatch):
    monkeypatch.setenv("NUMBA_CPU_NAME", "generic")
    monkeypatch.delenv("NUMBA_CPU_FEATURES", raising=False)
    assert processor.current().register_bytes == 16
    np.testing.assert_allclose(LOOPS[name](), plain(name), rtol=1e-4)


@pytest.mark.skipif(processor.current().register_bytes < 32, reason="needs AVX")
def test_avx_without_fused_multiply_adds_takes_any_number_of_features(monkeypatch):
    kernel = Martin()
    models = kernel.prepare(np.random.default_rng(1).normal(size=(3, 16, 100)))
    expected = kernel.pairwise(models, models)
    monkeypatch.setenv("NUMBA_CPU_NAME", "ivybridge")
    monkeypatch.setenv("NUMBA_CPU_FEATURES", "")
    np.testing.assert_allclose(kernel.pairwise(models, models), expected, rtol=1e-4)


@pytest.mark.skipif(processor.current().register_bytes < 64, reason="needs AVX-512")
@pytest.mark.parametrize("name", LOOPS)
def test_avx2_and_avx512_give_the_same_bits(name, monkeypatch):
    wide = LOOPS[name]()
    monkeypatch.setenv("NUMBA_CPU_NAME", "haswell")
    monkeypatch.setenv("NUMBA_CPU_FEATURES", "")
    assert processor.current().register_bytes == 32
    np.testing.assert_array_equal(LOOPS[name](), wide)


@pytest.mark.parametrize("name", LOOPS)
@pytest.mark.parametrize("width", PROCESSORS)
def test_no_inner_loop_spills_a_vector(width, name, monkeypatch):
    target, register_bytes, registers = PROCESSORS[width]
    assert (target.register_bytes, target.registers) == (register_bytes, registers)
    listings = []

    class Listing(Processor):
        def load(self, module):
            listings.append(self.assembly(module))
            return lambda *_: None

    listing = Listing(target.triple, target.name, target.features)
    monkeypatch.setattr(processor, "current", lambda: listing)
    with np.errstate(all="ignore"):  # nothing runs, so the results are whatever was in memory
        LOOPS[name]()

    blocks = re.split(r"^(?=\.LBB|(?:#|//) %bb)", "".join(listings), flags=re.MULTILINE)
    inner = [block for block in blocks if "Inner Loop Header" in block]
    hot = [block for block in inner if len(re.findall(r"fmadd|fmla|mulp", block)) >= 8]
    assert hot
    assert not [block for block in hot if re.search(r"(16|32|64)-byte (Folded )?(Spi|Rel)", block)]


@compiled
def logarithms(numbers: Lanes):
    for place in loop(0, numbers.shape[0]):
        numbers[place] = numbers[place].log()


def test_the_logarithm_is_numpys():
    numbers = np.float32([*np.geomspace(1e-30, 1e30, 500), *np.linspace(0.5, 2, 151), np.nan])
    logarithms(groups := in_lanes(numbers))
    np.testing.assert_allclose(groups.ravel()[: len(numbers)], np.log(numbers, dtype=float), 4e-7)


@compiled
def sums_from(starts: Numbers, numbers: Numbers, out: Lanes):
    for row in loop(0, starts.shape[0]):
        total = [out.zero]
        for place in loop(starts[row], numbers.shape[0], carry=total):
            total[0] += numbers[place]
        out[row] = total[0]


def test_a_loop_carries_its_sums_through_any_number_of_rounds():
    sums_from(np.int64([0, 2, 3, 9]), np.array([1.0, 2, 4]), out := scratch(float, 4))
    assert out[:, -1].tolist() == [7, 4, 0, 0]


def test_refuses_arrays_that_the_machine_code_would_misread():
    with pytest.raises(ValueError, match="C-contiguous"):
        logarithms(scratch(np.float32, 4)[::2])
    with pytest.raises(ValueError, match="not in this processor's lanes"):
        logarithms(np.ones((2, 3), np.float32))
