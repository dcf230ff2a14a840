import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import facebench
from facebench import InputError, ParameterError, View
from facebench.testing import check_part
from facebench_deep import Onnx

LEVELS = {"mean": 127.5, "std": 127.5}


def write_model(path, shape, factor=1.0, dtype=TensorProto.FLOAT):
    """Write a model that multiplies its input by a weight, which lies in an external file."""
    weight = numpy_helper.from_array(np.full(1, factor, helper.tensor_dtype_to_np_dtype(dtype)))
    weight.name = "factor"
    graph = helper.make_graph(
        [helper.make_node("Mul", ["x", "factor"], ["y"]), helper.make_node("Neg", ["y"], ["7"])],
        "scale",
        [helper.make_tensor_value_info("x", dtype, shape)],
        [helper.make_tensor_value_info(name, dtype, shape) for name in ("y", "7")],
        [weight],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 17)])
    path.with_suffix(".data").unlink(missing_ok=True)
    location = path.with_suffix(".data").name
    onnx.save(model, path, save_as_external_data=True, location=location, size_threshold=0)
    return path


@pytest.fixture
def path(tmp_path):
    return write_model(tmp_path / "model.onnx", ("n", 3, 8, 8))


def test_facenet_tells_people_apart(weights, facenet, portraits, cut):
    part = Onnx(facenet, preset="facenet")
    faces = cut(portraits, part.view)
    vectors = part.transform(faces)
    plain = onnxruntime.InferenceSession(facenet).run(
        None, {"input:0": (faces[:1].astype(np.float32) - 127.5) / 128}
    )
    np.testing.assert_allclose(vectors[:1], plain[0], atol=1e-5)
    cosines, people = vectors @ vectors.T, np.arange(len(vectors)) // 2
    assert cosines[people == people[:, None]].min() > cosines[people != people[:, None]].max()


@pytest.mark.parametrize(
    ("preset", "side", "expected"),
    [
        ("arcface", 112, (1, -1, -0.6)),
        ("arcface-mxnet", 112, (255 / 128, 0, 51 / 128)),
        ("sface", 112, (255 / 128, 0, 51 / 128)),
        ("facenet", 160, (127.5 / 128, -127.5 / 128, -76.5 / 128)),
    ],
)
def test_a_preset_gives_the_view_and_the_levels(weights, tmp_path, preset, side, expected):
    factor = 1 / 128 if preset in ("arcface-mxnet", "sface") else 1
    path = write_model(tmp_path / "model.onnx", ("n", 3, "h", "w"), factor)
    part = Onnx(path, preset=preset, normalise=False)
    assert part.view == View(side, colour=True, template="arcface")
    levels = part.transform(np.full((1, side, side, 3), (255, 0, 51), np.uint8))
    np.testing.assert_allclose(levels.reshape(3, -1)[:, 0], expected, atol=1e-6)
    assert part.set_params(template="unaligned").view == View(side, colour=True)


def write_graph(path, nodes, outputs="float[n, 3, 112, 112] y", more_inputs=""):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 17]>
        model (float[n, 3, 112, 112] data {more_inputs}) => ({outputs})
        <float[1] mid = {{127.5}}, float[1] small = {{0.0078125}}, float[1] half = {{0.5}},
         float[3] ones = {{1, 1, 1}}, float[3] means = {{140, 110, 95}}> {{ {nodes} }}""")
    onnx.save(model, path)
    return path


@pytest.mark.parametrize(
    ("nodes", "scales"),
    [
        ("same = Identity(data) centred = Sub(same, mid) y = Mul(centred, small)", True),
        ("scaled = Div(data, mid) y = Sub(scaled, half)", True),
        ("y = Mul(small, data)", True),
        ("y = BatchNormalization(data, ones, ones, means, means)", True),
        ("y = BatchNormalization(data, ones, ones, ones, ones)", False),
        ("y = Sub(data, half)", False),
        ("positive = Relu(data) y = Mul(positive, small)", False),
    ],
)
def test_the_input_is_scaled_exactly_once(tmp_path, nodes, scales):
    part = Onnx(write_graph(tmp_path / "model.onnx", nodes), template="unaligned")
    right, wrong = ("arcface-mxnet", "arcface") if scales else ("arcface", "arcface-mxnet")
    part.set_params(preset=right).check()
    with pytest.raises(ParameterError, match=f"Use the preset {right}[ ,]"):
        part.set_params(preset=wrong).check()
    part.set_params(mean=0, std=1).check()


@pytest.mark.parametrize("declared", ["n, 1", "n, unknown"])
def test_one_number_for_each_face_is_no_embedding(tmp_path, declared):
    nodes = "y = Flatten(data) norm = ReduceL2<axes = [1]>(y)"
    path = write_graph(tmp_path / "model.onnx", nodes, f"float[{declared}] norm, float[n, d] y")
    white = np.full((2, 112, 112, 3), 255, np.uint8)
    with pytest.raises(ParameterError, match=r"'norm' is one number.*onnx\.output.*has: norm, y"):
        Onnx(path, **LEVELS).transform(white)
    assert Onnx(path, output="y", **LEVELS).transform(white).shape == (2, 3 * 112 * 112)
    norms = Onnx(path, output="norm", normalise=False, **LEVELS).transform(white)
    np.testing.assert_allclose(norms, np.full((2, 1), 112 * 3**0.5), rtol=1e-5)


def test_weights_that_are_listed_as_inputs_draw_no_warning(tmp_path, capfd):
    path = write_graph(tmp_path / "sface.onnx", "y = Sub(data, mid)", more_inputs=", float[1] mid")
    onnxruntime.InferenceSession(path)
    assert "appears in graph inputs" in capfd.readouterr().err
    Onnx(path, preset="sface", template="unaligned").transform(np.zeros((1, 112, 112, 3), np.uint8))
    assert not capfd.readouterr().err


@pytest.mark.parametrize("batch", ["n", 1, 4])
@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
def test_each_layout_and_batch_gets_the_same_pixels(tmp_path, pictures, layout, batch):
    shape = (batch, 3, 64, 48) if layout == "nchw" else (batch, 64, 48, 3)
    path = write_model(tmp_path / "model.onnx", shape)
    part = Onnx(path, channels="bgr", mean="10/20/30", std="1/2/4", normalise=False)
    colour = np.stack([pictures[:, :, start : start + 48] for start in (0, 8, 16)], axis=3)
    red, green, blue = np.moveaxis(colour, 3, 0).astype(float)
    expected = np.stack([(blue - 30) / 4, (green - 20) / 2, red - 10], 1 if layout == "nchw" else 3)
    assert part.view == View((64, 48), colour=True)
    np.testing.assert_array_equal(part.transform(colour), expected.reshape(19, -1))


def test_a_grey_half_precision_model_with_an_open_side(tmp_path):
    path = write_model(tmp_path / "model.onnx", ("n", 1, "h", "w"), dtype=TensorProto.FLOAT16)
    with pytest.raises(ParameterError, match=r"Set onnx\.size"):
        Onnx(path).check()
    white = np.full((1, 2, 2), 255, np.uint8)
    assert Onnx(path, size=2, output=7, **LEVELS).transform(white).tolist() == [[-0.5] * 4]


def test_it_keeps_the_contract(path):
    check_part(Onnx(str(path), **LEVELS))


def test_new_external_weights_reach_the_cache_and_stored_models(path):
    def accuracy():
        values = {"onnx.path": path, "protocol.task": "identity", "protocol.size": 16}
        values |= {f"onnx.{name}": level for name, level in LEVELS.items()}
        method = "onnx+linear+nearest"
        results = facebench.compare("demo", method, set=values, splits=1, jobs=1, debug=True)
        assert not results.failed
        return results.frame.set_index("metric").value["accuracy"]

    graph, stored, before = path.read_bytes(), Onnx(path).export(), accuracy()
    Onnx(path, **LEVELS).restore(stored)
    assert write_model(path, ("n", 3, 8, 8), factor=0).read_bytes() == graph
    assert accuracy() == pytest.approx(1 / 20)
    assert before > 2 / 20
    with pytest.raises(InputError, match="not those that the model was fitted with"):
        Onnx(path, **LEVELS).restore(stored)


def test_without_a_path_the_grid_leaves_it_out():
    axes = {"representations": ["onnx", "pixels"], "kernels": "linear", "classifiers": "nearest"}
    results = facebench.compare("demo", set={"protocol.size": 16}, jobs=1, **axes)
    assert set(results.frame.method) == {"pixels+linear+nearest"}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"path": None}, "needs a model"),
        ({"path": "absent.onnx"}, "There is no file"),
        ({"path": __file__}, "is not an ONNX model"),
        ({"mean": None, "std": None}, "Set onnx.preset to one of arcface, "),
        ({"std": None}, "both onnx.mean and onnx.std"),
        ({"preset": "sface"}, "is for a side of 112"),
        ({"size": 9}, "can't be 9"),
        ({"layout": "nhwc"}, "8 channels"),
        ({"mean": "1/2"}, "one for each"),
        ({"mean": "nan"}, "one number"),
        ({"std": 0}, "greater than 0"),
        ({"output": "z"}, "It has: y, 7"),
    ],
)
def test_a_bad_parameter_is_explained(path, parameters, message):
    with pytest.raises(ParameterError, match=message):
        Onnx(path, **LEVELS).set_params(**parameters).check()


def test_a_model_that_cant_serve_is_explained(path):
    with pytest.raises(ParameterError, match="floats on 4 axes"):
        Onnx(write_model(path, ("n", 128))).check()
    with pytest.raises(ParameterError, match=r"Set onnx\.layout"):
        Onnx(write_model(path, ("n", "c", "h", "w")), size=8).check()
    path.with_suffix(".data").unlink()
    with pytest.raises(ParameterError, match=r"model\.data, which is missing"):
        Onnx(path).check()
