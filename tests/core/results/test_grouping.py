"""From a column to subgroups."""

import re

import numpy as np
import pytest

from facebench import InputError
from facebench.results.grouping import checked_columns, group_by, groupings_of

RANDOM = np.random.default_rng(0)


def grouped(column):
    grouping = group_by({"c": np.asarray(column)}, "c")
    return grouping.values, np.array(grouping.values)[grouping.codes].tolist()


def test_twelve_numbers_stay_and_thirteen_are_binned():
    assert grouped(np.arange(12.0))[0] == tuple(map(str, range(12)))
    assert grouped(np.arange(-90, 91, 15))[0][:2] == ("-90 to -75", "-60 to -45")
    assert grouped(np.float32([0.1, -0.0, 0.0, 2]))[1] == ["0.1", "0", "0", "2"]


def test_ages_fall_in_decades_whatever_an_outlier_is():
    values, _ = grouped(np.r_[np.repeat(np.arange(18, 85), 5), 999])
    assert values == (
        "18 to 19",
        *(f"{age} to {age + 9}" for age in range(20, 80, 10)),
        "80 to 999",
    )


@pytest.mark.parametrize(
    "numbers",
    [
        RANDOM.normal(size=500),
        RANDOM.lognormal(0, 3, 500),
        RANDOM.integers(-5, 9, 500),
        RANDOM.zipf(1.5, 500),
        np.arange(1000) / 10,
        np.r_[np.zeros(5000), 1:20],
        1e6 + RANDOM.random(100) / 100,
        RANDOM.random(100) * 1e-9,
        RANDOM.random(100) * 1e300,
        RANDOM.integers(1.6e9, 1.7e9, 100),
    ],
)
def test_every_number_lies_in_the_band_that_names_it(numbers):
    values, names = grouped(numbers)
    assert 2 <= len(values) <= 12
    for number, name in zip(numbers, names, strict=True):
        ends = [float(end) for end in re.findall(r"-?\d[\d.e+-]*", name)]
        if name.startswith("under"):
            assert number < ends[0]
        elif name.endswith("over"):
            assert number >= ends[0]
        else:
            assert ends[0] <= number <= ends[-1]
            assert number < ends[-1] or "<" not in name


def test_missing_values_come_last_and_text_is_in_natural_order():
    assert grouped([2, np.nan, 1]) == (("1", "2", "(missing)"), ["2", "(missing)", "1"])
    assert grouped(["s10", "", "s2", "s2"])[0] == ("s2", "s10", "(missing)")
    assert grouped([np.nan, np.nan])[0] == grouped(["", ""])[0] == ("(missing)",)


def test_numbers_as_text_keep_their_spelling_and_sort_by_value():
    cells = ["NA", "1e5", "1.10", "1.1", "1", "01", "0.25", "-1.5"]
    assert grouped(cells * 2) == (
        ("-1.5", "0.25", "01", "1", "1.1", "1.10", "1e5", "NA"),
        cells * 2,
    )


@pytest.mark.parametrize("mark", ".,")
def test_many_numbers_as_text_are_binned_as_numbers_are(mark):
    numbers = np.arange(150, 200) / 100
    cells = [f"{number:.2f}".replace(".", mark) for number in numbers]
    assert grouped([*cells, "NA", ""]) == grouped([*numbers, np.nan, np.nan])


@pytest.mark.parametrize(("name", "form"), [("site", "{:02}"), ("id", "9{:020}"), ("Person", "{}")])
def test_identifiers_are_not_binned(name, form):
    cells = list(map(form.format, range(20)))
    assert group_by({name: np.array(cells * 2)}, name).values == tuple(cells)


def test_bad_columns_are_refused():
    columns = {"race": np.array([1, 1, 2]), "file": np.array(["a", "b", "c"]), "one": np.ones(3)}
    with pytest.raises(InputError, match="Did you mean 'race'"):
        checked_columns(columns, "rcae")
    with pytest.raises(InputError, match="every sample has a different value"):
        checked_columns(columns, "file")
    with pytest.raises(InputError, match="2,001 subgroups"):
        checked_columns({"id": np.repeat([f"s{n}" for n in range(2001)], 2)}, "id")
    assert checked_columns(columns, ["Race", "race"]) == ("race",)
    assert [grouping.column for grouping in groupings_of(columns)] == ["race"]


def test_values_that_differ_only_in_letter_case_are_one_subgroup():
    grouping = group_by({"sex": np.array(["M", "f", "m", "M", "F", "f", ""])}, "sex")
    assert grouping.values == ("f", "M", "(missing)")
    assert grouping.codes.tolist() == [1, 0, 1, 1, 0, 0, 2]


def test_stray_text_among_numbers_is_named():
    ages = np.r_[(np.arange(60) % 30).astype(str), ["#DIV/0!"]]
    with pytest.raises(InputError, match="holds numbers, but also '#DIV/0!'"):
        checked_columns({"age": ages}, "age")
    with pytest.raises(InputError, match="holds numbers, but also '#DIV/0!'"):
        checked_columns({"age": ages[30:]}, "age")  # in which no value repeats
    assert checked_columns({"person": ages}, "person") == ("person",)
