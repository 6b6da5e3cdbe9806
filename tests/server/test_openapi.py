import subprocess
import sys

import pytest

pytest.importorskip("fastapi")
pytest.importorskip("schemathesis")


# No schema can say that `args` as a string must hold JSON, so a random body may fit the schema and be rightly refused.
@pytest.mark.parametrize(
    "phase", [["--phases=examples,coverage"], ["--phases=fuzzing", "--exclude-checks=positive_data_acceptance"]]
)
def test_generated_requests_get_the_answers_that_the_description_promises(serve, tmp_path, phase):
    url = str(serve().base_url.join("/openapi.json"))
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run", url]
    # /health rightly answers 503 for the fake model.
    options = ["--checks=all", "--max-examples=15", "--seed=1", "--exclude-path=/health", "--suppress-health-check=all"]
    run = subprocess.run([*command, *options, *phase], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "Tested: 4" in run.stdout
