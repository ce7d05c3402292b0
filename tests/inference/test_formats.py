import csv
import io
import re
from itertools import pairwise

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from affetto.inference.formats import Csv, Table, audacity_labels, textgrid
from affetto.inference.prediction import Prediction, Segment

CLASSES = ['say "ah"', "=calm"]
ANSWER = {"emotion": "=calm", "probabilities": {'say "ah"': 0.25, "=calm": 0.75}, "likely": CLASSES}
SEGMENTS = [
    Segment(**ANSWER, start=0.5, end=2.0),
    Segment(**ANSWER | {"emotion": 'say "ah"'}, start=2.0, end=3.25),
]
PREDICTION = Prediction(**ANSWER, seconds=4, segments=SEGMENTS, peaks=np.ones(400))


@given(st.text('=+-@ \t\r\n;,"a', min_size=1))
@example("a;=1")
@example("a\n=1")
def test_no_cell_of_a_csv_can_become_a_formula(name):
    listing = Csv([name], CLASSES, timeline=True)
    lines = [*listing.heading(), *listing.answer(name, PREDICTION), *listing.failure(name, name)]
    text = "\n".join(lines)
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert [len(row) for row in rows] == [9] * 4
    assert rows[1][0].replace("'", "") == name
    for delimiter in ",;":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter):
            assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in row)


def test_a_name_cannot_steer_the_terminal():
    name = "a\x1b[2J\nb.wav"
    assert Table([name], CLASSES, False).answer(name, PREDICTION)[0].startswith(r"a\x1b[2J\nb.wav")


def test_audacity_gets_a_label_for_each_segment():
    expected = '0.500000\t2.000000\t=calm\n2.000000\t3.250000\tsay "ah"\n'
    assert audacity_labels(PREDICTION) == expected


def test_a_textgrid_covers_the_recording_without_gaps():
    grid = textgrid(PREDICTION)
    intervals = re.findall(r"xmin = (\S+)\s+xmax = (\S+)\s+text = (.*)", grid)
    assert [text for *_, text in intervals] == ['""', '"=calm"', '"say ""ah"""', '""']
    assert all(before[1] == after[0] for before, after in pairwise(intervals))
    assert (float(intervals[0][0]), float(intervals[-1][1])) == (0, 4)
    assert "intervals: size = 4" in grid
