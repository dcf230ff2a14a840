import numpy as np
import pytest

from facebench import Box, InputError
from facebench.datasets import read_manifest

CLEAN = """path,label,yaw,pitch,split,group,x,y,width,height
Zoë/a 1.png,007,-12.5,30,train,NA,1.5,2,30,40
Zoë/b.png,NA,0,1.125,test,g2,,,,
"""


@pytest.fixture
def read(tmp_path):
    (tmp_path / "Zoë").mkdir()
    for name in ("a 1.png", "b.png"):
        (tmp_path / "Zoë" / name).touch()

    def write_and_read(text, encoding="utf-8"):
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return read_manifest(tmp_path / "list.csv")

    return write_and_read


def with_decimal_commas(text):
    return text.replace(",", ";").replace(".", ",").replace(",png", ".png")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        with_decimal_commas(CLEAN),
        "sep=;\n" + with_decimal_commas(CLEAN),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("path,label", "Path,LABEL").replace("train", "Train"),
        CLEAN.replace("\n", ",,\n\n,,,,,\n"),
        "Our study, 2024,,,\n\n" + CLEAN,
        CLEAN.replace("/", "\\"),
        CLEAN.replace("Zoë/b.png", "ZOE\u0308/B.PNG"),
        CLEAN.replace("-12.5,30", '"−12,5",30°'),
        CLEAN + CLEAN.splitlines()[0],
    ],
)
def test_a_manifest_reads_the_same_however_it_was_saved(read, text):
    manifest = read(text)
    assert [path.name.lower() for path in manifest.paths] == ["a 1.png", "b.png"]
    assert all(path.is_file() for path in manifest.paths)
    assert manifest.labels.tolist() == ["007", "NA"]
    assert manifest.groups.tolist() == ["NA", "g2"]
    assert manifest.training.tolist() == [True, False]
    assert np.array_equal(manifest.pose, [[-12.5, 30], [0, 1.125]])
    assert manifest.boxes == (Box(1.5, 2, 30, 40), None)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_refused_with_the_way_to_save_it(read, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read(CLEAN, encoding)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("path", "file", "no header with the column 'path'"),
        ("pitch", "roll", "lacks the column pitch"),
        ("group", "groups", "If you mean 'group'"),
        ("split", "label", "'label' twice"),
        ("-12.5", "-12,5", "line 2, has more cells"),
        ("-12.5", "nan", "line 2: yaw 'nan' is no number"),
        ("-12.5", "270", "line 2: yaw 270 isn't within"),
        ("007", "", "line 2: label is empty"),
        ("007", "na", "differ in letter case"),
        ("test", "val", "line 3: split 'val' is neither"),
        ("30,40", ",40", "line 2: the box is incomplete"),
        ("30,40", "0.3,0.4", "give it in pixels"),
        ("30,40", '"1,030",40', "thousands separator"),
        (".png", ".jpg", r"(?s)2 of the 2 rows.*a 1\.jpg.*b\.jpg"),
    ],
)
def test_a_fault_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(CLEAN.replace(old, new))


@pytest.mark.parametrize("second", ["fine", '"dark" room'])
def test_a_stray_quote_swallows_no_row(read, second):
    rows = "path,label,note\nZoë/a 1.png,a,{}\nZoë/b.png,b,{}\n"
    assert read(rows.format('"two\nlines"', second)).labels.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="line 2, leaves a quote open"):
        read(rows.format('"blurred', second))


@pytest.mark.parametrize("cell", ["1,100.5", "1.100,5", "1\u202f100,5", "1'100.5", "\uff11100.5"])
def test_a_number_with_separators_that_leave_no_doubt_is_read(read, cell):
    manifest = read(f'path,cost\nZoë/a 1.png,"{cell}"\nZoë/b.png,n/a\n')
    np.testing.assert_equal(manifest.columns["cost"].numbers, [1100.5, np.nan])
