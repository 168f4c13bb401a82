import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from navol import NavolError
from navol.scenes.tracks import place_at, read_tracks

ROWS = ["0,ann,0,0", "2,ann,2,1", "4,ann,2,3.5", "1,7,5,5", "3,7,4,5"]


def read(folder, text):
    (folder / "tracks.csv").write_text(text, newline="")
    return read_tracks(folder / "tracks.csv")


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.permutations(ROWS + ROWS[:2]), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]))
def test_the_order_of_rows_and_the_way_of_saving_change_nothing(tmp_path_factory, rows, delimiter, end):
    text = end.join(["\ufeffLobby", "Time,Person,X,Y", *rows, ""]).replace(",", delimiter)
    tracks = read(tmp_path_factory.mktemp("t"), text.replace(".", ",") if delimiter == ";" else text)
    assert tracks.span == (0, 4) and tracks.firsts.tolist() == [0, 2, 5]
    assert [place_at(tracks, 1, t) for t in (-1.0, 1.0, 3.0, 9.0)] == [(0, 0), (1, 0.5), (2, 2.25), (2, 3.5)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0,a,0,0\n0,a,1,0", "'a' is in two places at the time 0"),
        ("0,a,0,0\n1,a,120,0", "about 120 m/s"),
        ("0,a,0,0\n1,,1,0", "line 3: person is empty"),
        ("0,a,n/a,0", "line 2: x is 'n/a'"),
        ("", "has no rows"),
    ],
)
def test_a_doubtful_table_is_refused_with_the_cause(tmp_path, rows, cause):
    with pytest.raises(NavolError, match=cause):
        read(tmp_path, f"time,person,x,y\n{rows}")


def test_an_episode_begins_when_nobody_is_about_to_pass_its_start(tmp_path):
    tracks = read(tmp_path, "time,person,x,y\n0,a,-6,0\n12,a,6,0")
    times = np.array([tracks.draw_start_time((0.0, 0.0, 0.0), np.random.default_rng(seed)) for seed in range(30)])
    assert ((times <= 2.5) | (times >= 7.5)).all()
