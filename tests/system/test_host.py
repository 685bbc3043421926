"""A program that uses us as a library keeps its own warning filters and collector."""

import json
import subprocess
import sys

import habits
import pytest

HOST = """
import gc, json, os, threading, warnings

def state():
    collector = [gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0]
    return [list(warnings.filters), warnings.showwarning, collector]

warnings.simplefilter("error")
gc.freeze()
before = state()
from unswayed import api
after_import = state()

statuses = []
def run(epoch):
    statuses.append(api.run("sweep.yaml", epoch=epoch).status)

threads = [threading.Thread(target=run, args=[epoch]) for epoch in ("one", "two")]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
unchanged = {"import": after_import == before, "runs": state() == before}
print(json.dumps({**unchanged, "statuses": statuses}))
"""


@pytest.mark.slow
def test_importing_us_and_two_runs_in_threads_leave_the_host_as_it_was(project):
    project.provider.habit = habits.ordinary
    project.sweep(project.assertbench(2))
    done = subprocess.run([sys.executable, "-c", HOST], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == {
        "import": True,
        "runs": True,
        "statuses": ["done", "done"],
    }, done.stderr
