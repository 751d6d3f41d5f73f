import shutil
import subprocess

import pytest

from rig.built import CACHE
from rig.manual import ROOT

RECIPE = ROOT / "docs/recipes/esphome_ripresa.yaml"


@pytest.mark.full
def test_esphome_accepts_the_recipe_for_a_home_made_device(tmp_path):
    shutil.copy(RECIPE, tmp_path)
    (tmp_path / "secrets.yaml").write_text(
        "wifi_ssid: home\nwifi_password: long-enough\nmqtt_broker: 127.0.0.1\n"
    )
    esphome = CACHE / "esphome/bin/esphome"
    result = subprocess.run(
        [esphome, "config", RECIPE.name], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert "topic: shed/ripresa/set" in result.stdout
