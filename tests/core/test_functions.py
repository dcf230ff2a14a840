"""`@facebench.representation`: a model in three lines."""

import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import facebench as fb
from toys import PEOPLE, PICTURES, TEST, TRAIN, Toy, predictions, statuses, write_plugin

TESTS = Path(__file__).parents[1]
GREY = {"size": 32, "colour": False}
WEIGHTS = np.random.default_rng(0).normal(size=(32 * 32, 6))
SPLITS = (fb.Split(TRAIN, TEST), fb.Split(TEST, TRAIN))


def flat(faces):
    return faces.reshape(len(faces), -1).astype(float)


def predicted(part, protocol=None, **options):
    results = fb.compare(protocol or Toy(), [(part, "linear", "nearest")], **{"jobs": 1} | options)
    assert not results.failed, results.failed[0].status
    return next(iter(predictions(results).values()))[0]


def plainly(function):
    """The nearest training picture of each test picture, without facebench."""
    vectors = function(PICTURES)
    distances = np.linalg.norm(vectors[TEST, None] - vectors[TRAIN], axis=2)
    return PEOPLE[TRAIN][distances.argmin(axis=1)].tolist()


def test_a_function_gets_its_view_in_batches_and_names_its_row():
    seen = []

    @fb.representation(size=(20, 24), batch_size=25)
    def Mine(faces):
        seen.append((faces.shape, faces.dtype, threading.current_thread()))
        return flat(faces).tolist()

    results = fb.compare(Toy(), Mine, jobs=1, cache=False)
    assert statuses(results) == {"mine+cosine+nearest": "ok"}
    assert seen[:3] == [((n, 20, 24, 3), np.uint8, threading.main_thread()) for n in (25, 25, 10)]
    assert Mine(np.ones((1, 2))) == [[1, 1]]


@pytest.mark.slow
def test_a_function_that_cannot_be_pickled_runs_once_beside_workers():
    lock, counts = threading.Lock(), []

    @fb.representation(**GREY, batch_size=100)
    def locked(faces):
        with lock:
            counts.append(len(faces))
            vectors, faces[:] = flat(faces) @ WEIGHTS, 0
            return vectors

    assert predicted(locked, Toy(splits=SPLITS), jobs=2) == plainly(lambda X: flat(X) @ WEIGHTS)
    assert counts.count(len(PICTURES)) == 1
    assert PICTURES.any()


def test_the_cache_follows_the_weights_and_the_code_where_no_probe_would(empty_cache, tmp_path):
    log, rows = tmp_path / "calls", np.ones(len(PICTURES))

    def part_with(power):
        source = f"lambda X: flat(X) * (rows[:, None] ** {power} if len(X) == 60 else 1)"
        inner = eval(source, {"flat": flat, "rows": rows})

        def logged(faces):
            with log.open("a") as file:
                print(len(faces), file=file)
            return inner(faces)

        return fb.representation(logged, **GREY, batch_size=60), inner

    def whole_runs():
        return log.read_text().split().count("60")

    part, inner = part_with(1)
    first = predicted(part)
    assert (predicted(part), whole_runs()) == (first, 1)
    rows[TRAIN[:12]] = 3
    assert predicted(part) == plainly(inner) != first
    part, inner = part_with(0)
    assert (predicted(part), whole_runs()) == (first, 3)


def test_the_cache_follows_weights_that_a_function_reads_when_called(empty_cache, tmp_path):
    file = tmp_path / "weights.npy"
    part = fb.representation(lambda faces: flat(faces) @ np.load(file), **GREY)
    for weights in (WEIGHTS, WEIGHTS[::-1]):
        np.save(file, weights)
        assert predicted(part) == plainly(part)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda faces: faces, "mine returned shape (32, 32, 32). Return numbers of shape (32, n_"),
        (lambda faces: flat(faces)[0], "mine returned shape (1024,)"),
        (lambda faces: flat(faces)[1:], "mine returned shape (31, 1024)"),
        (lambda faces: flat(faces)[:, :0], "mine returned shape (32, 0)"),
        (lambda faces: flat(faces)[:, : len(faces)], "vectors of 28 numbers, and of 32"),
        (lambda faces: None, "mine returned NoneType"),
        (lambda faces: {"vectors": flat(faces)}, "mine returned dict"),
        (lambda faces: flat(faces) * np.nan, "mine returned NaN"),
        (lambda faces: np.ones((len(faces), 5)), "the same vector for every face"),
        (lambda faces: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_function_fails_its_own_row(function, cause):
    part = fb.representation(function, **GREY, name="mine")
    failed, other = statuses(fb.compare(Toy(), [part, "pixels"], jobs=1, cache=False)).values()
    assert cause in failed
    assert other == "ok"


def test_a_function_may_squeeze_its_last_batch_of_one():
    part = fb.representation(lambda faces: flat(faces).squeeze(), **GREY, batch_size=59)
    assert predicted(part, cache=False) == plainly(flat)


class Network(list):
    """Callable and iterable, as a torch.nn.Sequential is."""

    def __call__(self, faces):
        return faces


@pytest.mark.parametrize("methods", [flat, [(flat, "cosine")], {"a": flat}, Network([flat])])
def test_a_bare_function_or_network_is_shown_the_lines_to_write(methods):
    with pytest.raises(fb.InputError, match=r"(?s)@facebench\.representation\(.*from_torch\("):
        fb.compare(Toy(), methods)


def test_a_plugin_files_function_is_fitted_and_its_model_notices_other_weights(tmp_path):
    np.save(tmp_path / "weights.npy", WEIGHTS)
    source = f"""
        weights = np.load({str(tmp_path / "weights.npy")!r})

        @fb.representation(size=32, colour=False)
        def my_net(faces):
            return faces.reshape(len(faces), -1) @ weights
    """
    plugin = write_plugin(tmp_path / "mine.py", source)
    toy = Toy(PICTURES[TRAIN], PEOPLE[TRAIN], splits=(fb.Split(np.arange(1, 36), np.arange(1)),))
    fb.fit(toy, "my_net+linear+nearest", plugins=plugin, jobs=1, out=tmp_path / "model")
    answers = fb.load_model(tmp_path / "model", [plugin]).predict(PICTURES[TEST], false_accept=1)
    assert answers.label.tolist() == plainly(lambda X: flat(X) @ WEIGHTS)
    np.save(tmp_path / "weights.npy", -WEIGHTS)
    with pytest.raises(fb.InputError, match="What my_net reads has changed"):
        fb.load_model(tmp_path / "model", [plugin])


@pytest.mark.slow
def test_a_function_that_hangs_is_timed_out():
    part = fb.representation(lambda faces: time.sleep(600), name="stuck")
    results = fb.compare(Toy(), part, jobs=1, timeout=1, cache=False)
    assert results.failed[0].status.startswith("timed out")


@pytest.mark.slow
def test_a_notebooks_function_is_cached_across_interpreters(empty_cache):
    cell = """if True:
        import numpy as np, facebench as fb, toys

        class Network:
            weights = np.random.default_rng(0).normal(size=(16 * 16, 9))
            def __call__(self, X):
                return X.reshape(len(X), -1) @ self.weights

        network = Network()

        @fb.representation(size=16, colour=False, batch_size=10_000)
        def mine(faces):
            print("faces", len(faces))
            return network(faces)

        results = fb.compare(toys.Toy(), mine, jobs=1)
        print(results.failed, results.frame.value[0])
    """
    first, second = (
        subprocess.run([sys.executable, "-c", cell], cwd=TESTS, capture_output=True, text=True)
        for _ in range(2)
    )
    assert first.stdout.startswith("() ")
    assert second.stdout == first.stdout
    assert "faces 60" in first.stderr
    assert set(second.stderr.splitlines()) == {"faces 1", "faces 4"}  # the probes
