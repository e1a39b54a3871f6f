import subprocess
import sys

import pytest

from support.commands import environment

URL = "http://127.0.0.1:1/api"
ASK = "from ares_deployments.prefect_server import outside_server; print(outside_server())"


@pytest.mark.parametrize(("named", "found"), [({"PREFECT_PROFILE": "team"}, URL), ({}, "None")])
def test_a_profiles_server_is_used_only_if_the_profile_is_named(tmp_path, named, found):
    profiles = f'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{URL}"'
    (tmp_path / "profiles.toml").write_text(profiles)
    env = environment(PREFECT_HOME=str(tmp_path), **named)
    assert subprocess.check_output([sys.executable, "-c", ASK], env=env, text=True).strip() == found
