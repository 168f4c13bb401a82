import shutil
import subprocess

import pytest
import yaml
from support import ROOT

from navol.services.training.settings import TrainSettings
from navol.settings import parse, read_yaml

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="needs Prometheus")


@pytest.mark.parametrize("name", ["own-machines", "aws", "gpu-node"])
def test_cluster_files_fit_rays_schema(name):
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = yaml.safe_load((ROOT / "deploy" / f"{name}.yaml").read_text())
    prepared = prepare_config(config)
    validate_config(prepared)
    assert "--dashboard-host=127.0.0.1" in prepared["head_start_ray_commands"][-1]
    assert not any("ray-wheels" in command for command in prepared["head_setup_commands"])


def test_the_cluster_config_serves_metrics_where_prometheus_looks():
    settings = parse(TrainSettings, read_yaml(ROOT / "configs/cluster.yaml"), "cluster.yaml")
    scrape = read_yaml(ROOT / "deploy/monitoring/prometheus.yml")["scrape_configs"][0]
    assert scrape["static_configs"][0]["targets"] == [f"127.0.0.1:{settings.metrics_port}"]


@needs_promtool
@pytest.mark.parametrize(
    "command", ["check config deploy/monitoring/prometheus.yml", "test rules tests/deploy/alert_cases.yml"]
)
def test_promtool_accepts_the_config_and_the_alerts(command):
    result = subprocess.run(["promtool", *command.split()], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
