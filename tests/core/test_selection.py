"""A run records each method under the name of its row."""

import pytest
from sklearn.svm import SVC

import facebench as fb
from facebench.evaluation.selection import Selection
from toys import Toy, statuses


def own_method():
    make = fb.registry().make
    branch = fb.Branch((make(fb.Representation, "pixels"),), make(fb.Kernel, "linear"))
    return fb.Method("My Method", (branch,), make(fb.Classifier, "nearest"))


@pytest.mark.parametrize("build", [own_method, lambda: (" Pixels ", SVC())])
def test_an_object_is_recorded_under_its_rows_name(build):
    (row,) = statuses(fb.compare(Toy(), [build()], jobs=1, debug=True))
    assert Selection([build()]).as_options()["methods"] == [f"<{row}>"]
