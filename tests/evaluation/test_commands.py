"""`navol evaluate` and `navol compare`, and the report in a real browser."""

import csv
import hashlib
import json
import shutil
import subprocess

import numpy as np
import psutil
import pyarrow.parquet as parquet
import pytest
from support import NAVOL, box, eventually, floor_of, navol, save_mesh, walled

from navol.actors.agents import Agent
from navol.evaluation.compare import paired_change
from navol.evaluation.driving import Drive
from navol.evaluation.protocols import PROTOCOLS
from navol.planner.episodes import Episode
from navol.policy.versions import stored_versions
from navol.robot.settings import PRESETS

NAME = "=<img src=x onerror=alert(1)>"


def evaluate(policy, scene, out, *options):
    result = navol("evaluate", policy, "--scenes", scene, "--out", out, "--json", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return save_mesh(walled(box(0, 0, 0.2, 3)), tmp_path_factory.mktemp("scene") / f"{NAME}.glb")


@pytest.fixture(scope="module")
def scored(trained, scene, tmp_path_factory):
    """Two batches, with too little time for the longer routes."""
    out = tmp_path_factory.mktemp("scored")
    return out, evaluate(
        trained, scene, out, "--count", 54, "--seconds", 9, "--conditions", "realistic", "--workers", 2
    )


def test_the_result_is_the_same_on_any_number_of_workers_and_the_tables_agree(scored, trained, scene, tmp_path):
    out, scores = scored
    assert (
        evaluate(trained, scene, tmp_path, "--count", 54, "--seconds", 9, "--conditions", "realistic", "--workers", 1)
        == scores
    )
    table = parquet.read_table(out / "outcomes.parquet").to_pydict()
    assert table["number"] == list(range(54)) and table["scene"][0] == NAME
    assert 0 < scores["success"] == np.mean(table["success"]) < 1
    assert scores["contacts_per_km"] == pytest.approx(1000 * sum(table["contacts"]) / sum(table["travelled"]))
    with (out / "outcomes.csv").open() as file:
        assert [(row["scene"], float(row["spl"])) for row in csv.DictReader(file)] == [
            (f"'{NAME}", x) for x in table["spl"]
        ]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_draws_and_plays_in_a_browser_with_names_as_text(scored, trained):
    from playwright.sync_api import sync_playwright

    def colours(canvas):
        return canvas.evaluate(
            "c => new Set(new Uint32Array(c.getContext('2d').getImageData(0, 0, c.width, c.height).data.buffer)).size"
        )

    with sync_playwright() as playwright:
        page, trouble = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request))
        page.goto((scored[0] / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        assert f"{scored[1]['success']:.1%}" in page.inner_text("#headlines") and NAME in page.inner_text("#table")
        assert page.locator("#episode option").first.inner_text().startswith(f"failed: {NAME}")
        assert all(colours(canvas) > 10 for canvas in page.locator(".stage canvas, #distance, #floors canvas").all())
        before = page.locator(".stage").screenshot()
        page.click("#play")
        page.wait_for_function("() => document.getElementById('time').valueAsNumber > 8")
        assert page.locator(".stage").screenshot() != before

        page.goto((trained / "report.html").as_uri())
        page.wait_for_selector("body[data-ready]")
        assert "Loss: diffusion" in page.inner_text("#curves") and page.is_hidden("#replays")
    assert not trouble


def test_compare_pairs_episodes_pools_seeds_and_refuses_others(scored, scene, tmp_path):
    for seed in (0, 1):
        evaluate("expert", scene, tmp_path / f"{seed}", "--count", 54, "--seed", seed)
    before, after = json.loads(navol("compare", scored[0], tmp_path / "0", tmp_path / "1", "--json").stdout)["groups"]
    low, high = after["changes"]["success"]["interval"]
    assert (before["seeds"], after["seeds"], after["success"]) == (1, 2, 1) and 0 < low < 1 - before["success"] < high
    assert "change" in navol("compare", f"a={scored[0]}", f"b={tmp_path / '0'},{tmp_path / '1'}").stdout
    evaluate("expert", scene, tmp_path / "other", "--count", 54, "--episode-seed", 1)
    assert "not of the same episodes" in navol("compare", scored[0], tmp_path / "other").stderr


def test_an_interval_of_change_widens_when_seeds_disagree():
    noise = np.random.default_rng(0).normal(0, 0.1, (2, 3, 400))
    alike, unlike = (
        np.diff(paired_change(noise[0], noise[1] + offsets)["interval"])[0] for offsets in (0, [[0], [0.1], [0.2]])
    )
    assert alike < 0.025 and unlike > 0.2


@pytest.mark.parametrize(("better", "worse"), [(0.0, 0.0), (0.03, 0.0), (0.1, 0.0), (0.1, 0.1), (0.5, 0.1), (0.95, 0)])
def test_an_interval_of_change_covers_the_truth_from_twenty_episodes(better, worse):
    changes = np.random.default_rng(0).choice([1, -1, 0], (1000, 1, 20), p=[better, worse, 1 - better - worse])
    low, high = np.transpose([paired_change(change < 0, (change > 0) * 1.0)["interval"] for change in changes])
    assert np.mean((low <= better - worse) & (better - worse <= high)) > 0.93 and (high - low).min() > 0.3


def test_compare_pools_only_the_same_weights_under_the_same_settings(call, trained, scene, tmp_path):
    def score(out, seed):
        options = "--scenes", scene, "--count", 2, "--seconds", 1, "--conditions", "mine.yaml", "--workers", 1
        assert call("evaluate", "run", *options, "--seed", seed, "--out", out, "--no-report")[0] == 0
        return json.loads((tmp_path / out / "scores.json").read_text())

    *_, older, newest = stored_versions(shutil.copytree(trained, tmp_path / "run")).items()
    (tmp_path / "mine.yaml").write_text("share: 0")
    first, _ = score("a", 0), score("b", 1)
    assert (first["version"], first["sha256"]) == (newest[0], hashlib.sha256(newest[1].read_bytes()).hexdigest())
    newest[1].unlink()
    score("c", 2)
    (tmp_path / "mine.yaml").write_text("share: 1")
    score("d", 3)
    groups = json.loads(call("compare", *"abcd", "--json")[1])["groups"]
    assert [(g["name"], g["seeds"]) for g in groups] == [(f"run, v{newest[0]}", 2), (f"run, v{older[0]}", 1), ("d", 1)]
    assert "same evaluation twice" in call("compare", "x=a,a", "y=b")[2]


def test_the_published_protocols_have_their_radii_and_end_a_stuck_robot():
    floor = floor_of(box(0, 0, 0.2, 2), radius=0.25, height=0.4)
    episodes = [Episode(floor, (-2, y, 0), (x, y), 9) for x, y in ((2, 3), (0.9, 0), (2, 0))]
    outcomes = {
        n: Drive(Agent.named("straight"), episodes, PRESETS["dingo"], rules=p.rules).outcomes()
        for n, p in PROTOCOLS.items()
    }
    assert [[o.success for o in outcomes[name]] for name in ("standard", "navol", "navdp")] == [
        [1, 0, 0],
        [1, 0, 0],
        [1, 1, 0],
    ]
    assert (
        outcomes["navol"][2].seconds == pytest.approx(1.65 / 0.5 + 4.5, abs=0.6)
        and outcomes["standard"][2].seconds > 119
    )


@pytest.mark.parametrize(
    ("protocol", "table"), [("navol", "metric_pointgoal_eval_distillation.csv"), ("navdp", "metric.csv")]
)
def test_a_published_protocol_scores_against_the_straight_line_and_writes_its_table(scene, tmp_path, protocol, table):
    np.save(tmp_path / "pairs.npy", [[-2, 0, 2, 0, 1.0], [-2, 0, 0, 0, 0]])
    scores = evaluate("expert", scene, tmp_path, "--episodes", tmp_path / "pairs.npy", "--protocol", protocol)
    assert (scores["protocol"], scores["robot"], scores["episodes"]) == (protocol, "dingo", 2)
    rows = np.genfromtxt(next(tmp_path.glob(f"*/{table}")), delimiter=",", names=True)
    travelled = parquet.read_table(tmp_path / "outcomes.parquet")["travelled"][0].as_py()
    assert rows.dtype.names == ("success", "spl", "distance") and tuple(rows[0]) == pytest.approx((1, 4 / travelled, 4))


def test_the_mapper_finds_its_way_out_of_a_dead_end_that_it_could_not_know_of():
    floor = floor_of(box(3, 0, 0.2, 5), box(0, 2.5, 6, 0.2), box(0, -2.5, 6, 0.2), size=16)
    (outcome,) = Drive(
        Agent.named("mapper"), [Episode(floor, (-4.5, 0, 0), (5, 0), 12)], PRESETS["standard"]
    ).outcomes()
    assert outcome.success and not outcome.contacts


def test_workers_end_with_an_evaluation_that_is_killed():
    with subprocess.Popen([*NAVOL, "evaluate", "mapper", "--workers", "2"]) as process:
        workers = eventually(lambda: len(found := psutil.Process(process.pid).children()) == 2 and found)
        process.kill()
    assert eventually(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers), 20)


def test_heats_that_run_together_keep_their_own_episodes(call, tmp_path):
    for together in (1, 5):
        call("evaluate", "expert", "--count", 2, "--workers", 1, "--together", together, "--out", together)
    assert (tmp_path / "1/outcomes.csv").read_text() == (tmp_path / "5/outcomes.csv").read_text()
    assert (tmp_path / "1/report.html").read_text() == (tmp_path / "5/report.html").read_text()
