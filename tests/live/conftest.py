import pytest

from study.live import control
from tests.live.walking import PASSWORD, small_study


@pytest.fixture
def launch(lab, write_config, monkeypatch):
    """Opens, or amends, a small study with the given changes."""
    monkeypatch.setenv("RESEARCHER_PASSWORD", PASSWORD)

    def open_with(agent=None, **changes):
        write_config(
            {"detection_mode": "ai", "appraisal_mode": "ai", **(agent or {}), "study": small_study(**changes)}
        )
        return control.open_study(lab)

    return open_with
