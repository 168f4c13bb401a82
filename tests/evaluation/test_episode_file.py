import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import box, room, save_mesh

from navol.errors import NavolError
from navol.evaluation.episode_file import read_tasks
from navol.evaluation.suites import file_suite
from navol.scenes.readers.files import Reading
from navol.types import Footprint

HEADER = "start_x,start_y,start_yaw,goal_x,goal_y\n"


@given(
    rows=st.lists(st.tuples(*[st.floats(-6, 6)] * 5), min_size=1, max_size=4),
    dialect=st.sampled_from([(",", "."), (";", ","), ("\t", "."), (", ", ".")]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    start=st.sampled_from(["", "\ufeff", "My episodes\n\n"]),
    order=st.permutations(range(6)),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, rows, dialect, newline, start, order):
    delimiter, point = dialect
    cells = [["Start X", "start_y", "START_YAW", "goal_x", "goal_y", "note"]]
    cells += [[*(repr(value).replace(".", point) for value in row), '"a, b"'] for row in rows] + [[""] * 6]
    file = tmp_path_factory.mktemp("table") / "episodes.csv"
    file.write_text(start + "".join(delimiter.join(row[k] for k in order) + "\n" for row in cells), newline=newline)
    assert [(*task.start, *task.goal) for task in read_tasks(file)] == rows


ROWS = ["a,1.25,2,0.5,4,5", "b,2.5,3,1,5,7", "c,-1,1,0.25,3,3"]


@pytest.mark.parametrize(
    "summary",
    [
        "Total,2.75,6,1.75,12,15",
        "TOTAL:,,,,,15",
        "Total (3),2.76,6,1.75,12,15",
        ",2.75,6,1.75,12,15",
        "Итого,2.8,6,1.8,12,15",
        "Average,0.92,2,0.58,4,5",
    ],
)
def test_a_row_of_totals_is_no_episode(tmp_path, capsys, summary):
    (tmp_path / "episodes.csv").write_text(f"name,{HEADER}" + "\n".join([*ROWS, summary, ",,,,,"]))
    assert [task.goal for task in read_tasks(tmp_path / "episodes.csv")] == [(4, 5), (5, 7), (3, 3)]
    assert "line 5 sums up" in capsys.readouterr().err


@pytest.mark.parametrize(
    "rows",
    [
        [*ROWS, "average,1,1,1,2,2"],
        [*ROWS, "total,1,1,1,2,2"],
        ["a,-1,1,0,2,-1", "b,-1,1,0,1,-1", "c,-2,2,0,3,-2"],
        [f"n,0,0,0,{x},0" for x in (1, 2, 3)],
    ],
)
def test_an_episode_that_resembles_a_summary_is_kept(tmp_path, rows):
    (tmp_path / "episodes.csv").write_text(f"name,{HEADER}" + "\n".join(rows))
    assert len(read_tasks(tmp_path / "episodes.csv")) == len(rows)


def test_subtotals_are_no_episodes_either(tmp_path):
    rows = [*ROWS[:2], "Total,3.75,5,1.5,9,12", *ROWS[1:], "Total,1.5,4,1.25,8,10", "Grand total,5.25,9,2.75,17,22"]
    (tmp_path / "episodes.csv").write_text(f"name,{HEADER}" + "\n".join(rows))
    assert [task.goal for task in read_tasks(tmp_path / "episodes.csv")] == [(4, 5), (5, 7), (5, 7), (3, 3)]


def test_a_note_in_a_windows_code_page_is_passed_over(tmp_path):
    (tmp_path / "episodes.csv").write_text(HEADER.strip() + ",note\n1,2,3,4,5,caf\xe9\n", "cp1252")
    assert read_tasks(tmp_path / "episodes.csv")[0][:2] == ((1, 2, 3), (4, 5))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,2\n", "no header"),
        ("start_x,start_y\n1,2\n", "no column start_yaw"),
        (HEADER, "no episodes"),
        (HEADER + "-3,0,0,-1,3\n-3,0,0,nan,0\n", "line 3: goal_x is 'nan'"),
        (HEADER + "#N/A,0,0,-1,3\n", "line 2: start_x is '#N/A'"),
        (HEADER + "-3,5,0,0,-1,3\n", "line 2 has more cells"),
        (HEADER + "-3,0,90,-1,3\n", "line 2: start_yaw.*radians"),
        (HEADER + "0,0,0,-3,0\n", "line 2: the robot does not fit at the start"),
        (HEADER + "-3,0,0,50,0\n", "line 2: the robot does not fit at the goal"),
        (HEADER + "0,0,0,-3,0\n-3,0,0,-1,3\n-3,0,0,3,0\n", "line 2: .* start.*line 4: .* reach"),
        (HEADER.strip() + ",floor_z\n-3,0,0,-1,3,3\n", "line 2: there is no floor at a height of 3.0 m, only at 0.00"),
        (HEADER + "-3,0,0,3,0\n", "line 2: the robot cannot reach the goal"),
    ],
)
def test_a_bad_table_is_refused_by_line(tmp_path, text, message):
    save_mesh(room(box(0, 0, 0.2, 10)), tmp_path / "room.glb")
    (tmp_path / "episodes.csv").write_text(text)
    with pytest.raises(NavolError, match=message):
        list(file_suite([tmp_path], None, Reading(), Footprint(), None, 0))
