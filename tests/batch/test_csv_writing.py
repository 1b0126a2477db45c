import csv

import numpy as np
import pytest

from measdenoise.io.results.csv_writing import write_csv


def written(path, headings, blocks):
    write_csv(path, headings, blocks)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "\t=x", "\r=x", "\n=x", "  =x"])
def test_a_heading_that_starts_like_a_formula_stays_text(tmp_path, name):
    assert written(tmp_path / "a.csv", [(name, "µV"), ('a-b, "c"', None)], []) == [[f"'{name} (µV)", 'a-b, "c"']]


def test_columns_keep_their_types_and_missing_values_are_empty(tmp_path):
    times, values = np.array([2**62 + 1, 2**62 + 2]), np.array([[0.1 + 0.2, np.nan], [-np.inf, -1.0]])
    _, *rows = written(tmp_path / "a.csv", [("t", "ns"), ("a", None), ("b", None)], [[times, values]])
    assert rows == [[str(times[0]), repr(0.1 + 0.2), ""], [str(times[1]), "", "-1.0"]]
