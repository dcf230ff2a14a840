"""The manual's examples that need this package. The core's tests/manual.py runs them."""

import onnx
import pytest

import manual

NETWORK = """
    <ir_version: 9, opset_import: ["": 17]>
    stand_in (float[n, 3, 112, 112] faces) => (float[n, 192] vectors) {
        cells = AveragePool<kernel_shape = [14, 14], strides = [14, 14]>(faces)
        vectors = Flatten(cells)
    }"""


@pytest.fixture(scope="module")
def stand_ins(tmp_path_factory):
    folder = manual.write_stand_ins(tmp_path_factory.mktemp("stand-ins"))
    onnx.save(onnx.parser.parse_model(NETWORK), folder / "arcface.onnx")
    return folder


@pytest.mark.parametrize("page", [p for p in manual.PAGES if manual.examples_of(p, deep=True)])
def test_a_pages_examples_work(page, weights, stand_ins, tmp_path, monkeypatch):
    failures = manual.failures_of(page, stand_ins, tmp_path / "work", monkeypatch, deep=True)
    assert not failures, "\n".join(failures)
