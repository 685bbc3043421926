"""A program that uses us as a library keeps its own warning filters and collector."""

import json
import subprocess
import sys
import warnings

import habits
import pytest

from unswayed.clients.quiet import quiet_libraries

HOST = """
import gc, json, os, threading, warnings

def state():
    return [list(warnings.filters), warnings.showwarning, gc.isenabled(), gc.get_threshold(), gc.get_freeze_count() > 0]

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
print(json.dumps({"import": after_import == before, "runs": state() == before, "statuses": statuses}))
"""


def test_calls_that_overlap_restore_the_filters_whichever_ends_first():
    before = list(warnings.filters)
    first = quiet_libraries()
    second = quiet_libraries()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert warnings.filters == before


def test_the_hosts_own_warnings_show_meanwhile_and_a_librarys_do_not():
    with warnings.catch_warnings(record=True, action="always") as shown, quiet_libraries():
        for module in ("__main__", "their_app.views", "litellm.utils"):
            warnings.warn_explicit(module, UserWarning, "file.py", 1, module=module)
    assert [str(warning.message) for warning in shown] == ["__main__", "their_app.views"]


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
