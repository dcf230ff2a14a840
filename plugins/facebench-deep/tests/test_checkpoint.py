"""ONNX Runtime opens a plugin's weights in C++, where Python sees no file being read."""

import numpy as np
import pytest

import facebench

onnx = pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

SIDE = 16

PLUGIN = """
import numpy as np

import facebench


class Mine(facebench.Representation):
    name = "mine"

    def transform(self, X):
        import onnxruntime

        with open({log!r}, "a") as log:
            print(len(X), file=log)
        session = onnxruntime.InferenceSession({checkpoint!r})
        return session.run(None, {{"x": X.reshape(len(X), -1).astype(np.float32) / 255}})[0]
"""


def save_projection(path, weights):
    vectors = [
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", length])
        for name, length in zip("xy", weights.shape, strict=True)
    ]
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("MatMul", ["x", "w"], ["y"])],
        "projection",
        vectors[:1],
        vectors[1:],
        [onnx.numpy_helper.from_array(weights.astype(np.float32), "w")],
    )
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def test_the_cache_follows_weights_that_onnx_runtime_loads_from_a_fixed_path(tmp_path):
    checkpoint, log, plugin = (tmp_path / name for name in ("best.onnx", "log.txt", "mine.py"))
    plugin.write_text(PLUGIN.format(checkpoint=str(checkpoint), log=str(log)))

    def run(**options):
        """Return the predictions, and the number of samples that were embedded."""
        log.write_text("")
        options |= {"plugins": plugin, "set": f"protocol.size={SIDE}", "jobs": 1}
        results = facebench.compare("demo", "mine+cosine+nearest", **options)
        assert not results.failed
        outcomes = results.run.rows[0].outcomes
        predicted = [outcome.columns["predicted"].tolist() for outcome in outcomes]
        return predicted, sum(map(int, log.read_text().split()))

    save_projection(checkpoint, np.eye(SIDE**2, 2))
    early, n_embedded = run()
    assert n_embedded > 100
    assert run() == (early, 4)

    save_projection(checkpoint, np.eye(SIDE**2))
    assert run()[0] == run(cache=False)[0] != early
