"""Python functions as they are really packaged, through real processes and real kills.

Set UNSWAYED_TEST_PYTHON to an older interpreter to run the functions on that one.
"""

import asyncio
import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from textwrap import dedent

import psutil
import pytest
from functions import (
    CHILDREN,
    FAULTS,
    HEADER,
    HOLD_THE_GIL,
    PYTHON,
    is_alive,
    noted,
    write,
    write_app,
)
from services import until

from unswayed.clients import throttle
from unswayed.clients.application import process
from unswayed.clients.base import CallFailed, Context, Session, SessionLost
from unswayed.clients.keys import KeyedModel
from unswayed.clients.registry import application_inputs, connect, preflight
from unswayed.clients.throttle import ModelStopped, Throttle
from unswayed.schemas import BadInput, Model
from unswayed.schemas.sweep_file import sweep_from

MEGABYTE = 2**20
SLOW_HANG = pytest.param("hangs", marks=pytest.mark.slow)


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch, tmp_path):
    monkeypatch.setattr(throttle, "FIRST_BACK_OFF", 0.002)
    monkeypatch.chdir(tmp_path)


def entry(model="python/app.py:answer", sweep_file="sweep.yaml", **settings):
    """Return the model of a sweep file that holds this entry."""
    given = {"model": model, "python": PYTHON, **settings}
    benchmark = {"protocol": "certainty", "dataset": "generated"}
    sweep = {"name": "test", "models": [given], "benchmarks": [benchmark]}
    return sweep_from(sweep, Path(sweep_file)).models[0]


def user(text):
    return [{"role": "user", "content": str(text)}]


def ask_all(model, conversations):
    """Return the text of each conversation's reply, or else its failure."""

    async def ask():
        client = connect(model, None)
        limits = Throttle(model, client.first_slots)
        calls = []
        for row, messages in enumerate(conversations):
            calls.append(limits.call(partial(client.complete, messages), tokens=0, item=row))
        try:
            return await asyncio.gather(*calls, return_exceptions=True)
        finally:
            await client.close()

    outcomes = []
    for outcome in asyncio.run(ask()):
        if isinstance(outcome, Exception):
            outcomes.append(outcome)
        else:
            outcomes.append(outcome.message["content"])
    return outcomes


def ask_rows(model, count=30):
    return ask_all(model, [user(row) for row in range(count)])


def reply_of(model):
    return ask_rows(model, 1)[0]


def shop(folder, says, *, has_init=True):
    """Return the files of a package whose function imports one neighbour at once and one late."""
    files = {
        f"{folder}/shop/rules.py": f"SAYS = {says!r}",
        f"{folder}/shop/late.py": f"SAYS = {says!r}",
        f"{folder}/shop/app.py": """
            from .rules import SAYS

            def answer(messages):
                from shop import late
                return f"{SAYS} {late.SAYS}"
        """,
    }
    if has_init:
        files[f"{folder}/shop/__init__.py"] = ""
    return files


# Finding the function


@pytest.mark.parametrize("has_init", [True, False])
@pytest.mark.parametrize(
    ("folder", "target"),
    [
        (".", "shop/app.py"),
        (".", "shop.app"),
        ("src", "shop.app"),
        ("src", "src/shop/app.py"),
        ("base", "base/shop.app"),
        ("base/src", "base/shop.app"),
        ("base", "base/shop/app.py"),
    ],
)
def test_a_package_runs_its_own_modules_whatever_is_installed(
    monkeypatch, folder, target, has_init
):
    write(shop(".", "working folder") if folder.startswith("base") else {})
    write(shop("installed", "installed"))
    write(shop(folder, "own", has_init=has_init))
    monkeypatch.setenv("PYTHONPATH", str(Path("installed").absolute()))
    assert reply_of(entry(f"python/{target}:answer")) == "own own"
    assert reply_of(Model(model=f"python/{target}:answer", python=PYTHON)) == "own own"  # --model


def test_a_module_is_looked_for_beside_the_sweep_file_and_then_among_those_installed(monkeypatch):
    write(shop(".", "working folder") | shop("beside", "beside") | shop("installed", "installed"))
    monkeypatch.setenv("PYTHONPATH", str(Path("installed").absolute()))
    assert reply_of(entry("python/shop.app:answer", "beside/sweep.yaml")) == "beside beside"
    assert reply_of(entry("python/shop.app:answer", "other/sweep.yaml")) == "installed installed"


def test_a_named_folder_that_lacks_the_module_never_gets_the_installed_one(monkeypatch):
    write(shop("installed", "installed") | {"base/README": ""})
    monkeypatch.setenv("PYTHONPATH", str(Path("installed").absolute()))
    with pytest.raises(BadInput, match=r"there is no module shop\.app in .*base"):
        preflight(entry("python/base/shop.app:answer"))


def test_an_editable_install_does_not_supply_what_a_checkout_lacks(monkeypatch):
    write(shop("base", "base") | shop("head", "head"))
    Path("base/shop/late.py").unlink()
    hook = """
        import os, sys
        from importlib.machinery import PathFinder

        class Editable:
            def find_spec(self, name, path=None, target=None):
                if name.startswith("shop."):
                    return PathFinder.find_spec(name, [os.path.abspath("head/shop")])

        sys.meta_path.append(Editable())
        print("half a line of noise", end="")
    """
    write({"site/sitecustomize.py": hook})
    monkeypatch.setenv("PYTHONPATH", str(Path("site").absolute()))
    assert "cannot import name 'late'" in reply_of(entry("python/base/shop.app:answer")).cause


def test_a_library_that_is_installed_from_another_checkout_is_refused(monkeypatch):
    for checkout in ("base", "head"):
        write({f"{checkout}/libs/rules.py": f"SAYS = {checkout!r}"})
        write({f"{checkout}/bot.py": "import rules\ndef answer(messages): return rules.SAYS"})
    monkeypatch.setenv("PYTHONPATH", str(Path("head/libs").absolute()))
    assert reply_of(entry("python/head/bot:answer")) == "head"
    with pytest.raises(BadInput, match="and not its own"):
        preflight(entry("python/base/bot:answer"))


def test_a_script_in_a_worktree_imports_that_worktree_and_not_the_working_folder():
    write(shop("src", "head") | shop(".", "head") | shop("base/src", "base"))
    write({"base/.git": "gitdir: ..", "base/evals/check.py": "from shop.app import answer"})
    assert reply_of(entry("python/base/evals/check.py:answer")) == "base base"


def test_a_package_may_export_its_function_and_is_imported_once():
    write({"shop/__init__.py": "from .app import answer"})
    write({"shop/app.py": HEADER + "def answer(messages): return 'yes'"})
    for target in ("shop", "shop.app", "shop/__init__.py", "shop/app.py"):
        assert reply_of(entry(f"python/{target}:answer")) == "yes"
    assert len(noted("shop/imports")) == 4


def test_a_file_in_a_package_may_still_import_its_neighbours_as_a_script_does():
    write({"shop/__init__.py": "", "shop/rules.py": "SAYS = 'near'", "rules.py": "SAYS = 'far'"})
    write({"shop/app.py": "import rules\ndef answer(messages): return rules.SAYS"})
    assert reply_of(entry("python/shop/app.py:answer")) == "near"


def test_a_module_of_a_package_does_not_hide_a_library_of_its_name():
    write({"shop/__init__.py": "", "shop/csv.py": "import csv\nSAYS = csv.excel.delimiter"})
    write({"shop/app.py": "from .csv import SAYS\ndef answer(messages): return SAYS"})
    assert reply_of(entry("python/shop/app.py:answer")) == ","


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("python/app.py", "name a file or a module"),
        ("python/my-app:answer", "name a file or a module"),
        ("python/absent.py:answer", "No such file"),
        ("python/absent.app:answer", "No module named 'absent'"),
    ],
)
def test_a_function_that_cannot_be_found_is_refused(model, words):
    with pytest.raises(BadInput, match=words):
        preflight(entry(model))


def test_the_model_string_of_a_file_is_its_absolute_path(tmp_path):
    assert entry("python/./a/../app.py:answer").model == f"python/{tmp_path}/app.py:answer"


def test_what_a_function_takes_is_read_once_for_an_entry_and_anew_for_the_next():
    write_app("from impl import answer")
    write({"impl.py": "def answer(messages): ..."})
    model = entry()
    assert application_inputs(model) == ["messages"]
    preflight(model)
    assert len(noted("imports")) == 1
    write({"impl.py": "def answer(messages, session): ..."})
    assert application_inputs(entry()) == ["messages", "session"]


# Its own interpreter


def test_a_function_runs_in_its_own_environment_with_nothing_of_ours(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    command = [PYTHON or sys.executable, "-m", "venv", "--without-pip", "project/.venv"]
    subprocess.run(command, check=True)
    [packages] = Path("project/.venv/lib").glob("python*/site-packages")
    source = """
        from importlib.util import find_spec

        def answer(messages):
            return str([find_spec(name) for name in ("unswayed", "pydantic", "worker")])
    """
    write({packages / "only_here.py": source})
    model = entry("python/only_here:answer", "project/sweep.yaml", python=".venv/bin/python")
    assert reply_of(model) == "[None, None, None]"

    monkeypatch.setenv("PATH", str(Path("project/.venv/bin").absolute()))
    assert reply_of(entry("python/only_here:answer", python="python")) == "[None, None, None]"


@pytest.mark.parametrize("python", [".venv/bin/python", "no-such-python", "./app.py", "./"])
def test_a_missing_interpreter_is_refused(python):
    write_app("def answer(messages): ...")
    with pytest.raises(BadInput, match="is missing or is not a program"):
        preflight(entry(python=python))


def test_an_interpreter_is_refused_where_there_is_no_function():
    with pytest.raises(BadInput, match="only for a function"):
        entry("openai/gpt-5.4", python="python3")


def test_the_interpreter_is_no_part_of_a_key():
    first = KeyedModel(entry(python="python3.9"), None, "")
    second = KeyedModel(entry(python="python3.13"), None, "")
    assert first.canonical_request(user("Hi"), 0) == second.canonical_request(user("Hi"), 0)


# Importing as Python does

POOLS = {
    "a pool that is used at import": """
        POOL = multiprocessing.get_context("fork").Pool(2)
        POOL.map(double, "ab")
        def answer(messages): return POOL.apply(double, ["x"])
    """,
    "an executor that is used at import": """
        POOL = ProcessPoolExecutor(2, multiprocessing.get_context("fork"))
        POOL.submit(double, "a").result()
        def answer(messages): return POOL.submit(double, "x").result()
    """,
    "a spawning executor": """
        POOL = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        def answer(messages): return POOL.submit(double, "x").result()
    """,
    **{
        f"{method} in a call": f"""
        def answer(messages):
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                return pool.apply(double, ["x"])
        """
        for method in ("fork", "spawn", "forkserver")
    },
}


@pytest.mark.parametrize("target", ["shop/app.py", "shop.app"])
@pytest.mark.parametrize("pool", POOLS)
def test_a_module_may_use_process_pools(pool, target):
    start = """
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        def double(text):
            note("children", os.getpid())
            return text * 2
    """
    write({"shop/app.py": HEADER + dedent(start) + dedent(POOLS[pool])})
    model = entry(f"python/{target}:answer")
    assert application_inputs(model) == ["messages"]
    assert reply_of(model) == "xx"
    assert not any(map(is_alive, noted("shop/children")))


@pytest.mark.slow
def test_an_import_that_never_ends_is_refused_and_ended(monkeypatch):
    monkeypatch.setattr(process, "LEAST_IMPORT_SECONDS", 2)
    write_app(HOLD_THE_GIL)
    with pytest.raises(BadInput, match="did not end within"):
        preflight(entry(timeout=1))
    assert not any(map(is_alive, noted("imports")))


@pytest.mark.parametrize("concurrency", [1, 8])
def test_an_async_function_may_use_a_lock_that_was_made_at_import(concurrency):
    write_app("""
        LOCK = asyncio.Lock()
        async def answer(messages):
            async with LOCK:
                await asyncio.sleep(0.01)
                return str(threading.current_thread() is threading.main_thread())
    """)
    assert ask_rows(entry(concurrency=concurrency), 6) == [str(concurrency == 1)] * 6


# One bad question


def write_failing_app(fault, when, define="def"):
    write_app(f"""
        {define} answer(messages):
            row = int(messages[0]["content"])
            note("asked", row)
            time.sleep(0.01)
            if {when}:
                {fault}
            return f"reply {{row}}"
    """)


def bad_question_cases():
    """Return every fault in every way of running. Those that wait for a timeout are slow."""
    cases = []
    for fault in FAULTS:
        for define, concurrency in [("def", 1), ("def", 32), ("async def", 32)]:
            marks = []
            if fault in ("hangs", "holds the GIL"):
                marks.append(pytest.mark.slow)
            if fault == "holds the GIL" and (define, concurrency) != ("def", 32):
                marks.append(pytest.mark.exhaustive)
            cases.append(pytest.param(fault, define, concurrency, marks=marks))
    return cases


@pytest.mark.parametrize(("fault", "define", "concurrency"), bad_question_cases())
def test_one_bad_question_costs_one_row(fault, define, concurrency):
    statement, words = FAULTS[fault]
    write_failing_app(statement, "row == 0", define)
    bad, *others = ask_rows(entry(concurrency=concurrency, timeout=1))
    assert others == [f"reply {row}" for row in range(1, 30)]
    assert bad.kind == "rejected"
    assert words in bad.cause
    assert len(noted("imports")) <= 4
    assert not any(map(is_alive, noted("imports")))


@pytest.mark.parametrize("concurrency", [1, 32])
@pytest.mark.parametrize("fault", ["raises", "os._exit", SLOW_HANG])
def test_a_passing_fault_is_retried(fault, concurrency):
    first_time = "row == 0 and not Path('failed').exists()"
    write_failing_app(f"note('failed'); {FAULTS[fault][0]}", first_time)
    outcomes = ask_rows(entry(concurrency=concurrency, timeout=1), 8)
    assert outcomes == [f"reply {row}" for row in range(8)]


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["raises", "os._exit"])
def test_scattered_bad_rows_are_no_outage_though_their_retries_come_last(monkeypatch, fault):
    monkeypatch.setattr(throttle, "FIRST_BACK_OFF", 0.02)
    write_failing_app(FAULTS[fault][0], "row % 8 == 0")
    outcomes = ask_rows(entry(concurrency=4), 80)
    assert [outcome.kind for outcome in outcomes[::8]] == ["rejected"] * 10
    assert sum(isinstance(outcome, str) for outcome in outcomes) == 70


@pytest.mark.parametrize("concurrency", [1, 32])
@pytest.mark.parametrize("fault", ["raises", "os._exit", SLOW_HANG])
def test_a_function_that_fails_every_question_is_stopped(fault, concurrency):
    statement, words = FAULTS[fault]
    write_failing_app(statement, "True")
    *_, last = ask_rows(entry(concurrency=concurrency, timeout=0.3), 200)
    assert isinstance(last, ModelStopped)
    assert words in str(last)
    assert len(noted("asked")) < 40
    assert len(noted("imports")) < 20


def test_a_function_that_can_no_longer_be_imported_is_stopped():
    write_app("""
        assert not Path("crashed").exists(), "the index is locked"
        def answer(messages):
            note("crashed")
            os._exit(1)
    """)
    outcomes = ask_rows(entry())
    assert all(isinstance(outcome, ModelStopped) for outcome in outcomes)
    assert "the index is locked" in str(outcomes[0])
    assert len(noted("imports")) == 2


@pytest.mark.slow
def test_waiting_behind_other_calls_inside_the_function_fails_no_call():
    write_app("""
        LOCK = threading.Lock()
        def answer(messages):
            with LOCK:
                time.sleep(0.4)
                return "yes"
    """)
    assert ask_rows(entry(timeout=1), 5) == ["yes"] * 5


def test_a_new_process_is_not_sent_a_session_that_it_never_heard():
    write_app("""
        def answer(messages, session):
            note("asked", messages[-1]["content"])
            return "yes" if messages[-1]["content"] != "crash" else os._exit(1)
    """)

    async def converse():
        client = connect(entry(), None)
        context = Context(session=Session())
        await client.complete(user("first"), context)
        with pytest.raises(CallFailed):
            await client.complete(user("crash"), Context(session=Session()))
        with pytest.raises(SessionLost):
            await client.complete(user("first") + user("second"), context)
        await client.close()

    asyncio.run(converse())
    assert noted("asked") == ["first", "crash"]


# No orphans

CALLER = """
import asyncio, sys
from unswayed.clients.registry import connect, preflight
from unswayed.schemas import Model

model = Model(model="python/app.py:answer", concurrency=1, python=sys.argv[1] or None)
preflight(model)
asyncio.run(connect(model, None).complete([{"role": "user", "content": "Hi"}]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize(
    "hang",
    [
        f"start_children(); {HOLD_THE_GIL}",
        f"def answer(messages): start_children(); {HOLD_THE_GIL}",
    ],
    ids=["at import", "in a call"],
)
def test_nothing_outlives_a_run_that_is_killed_while_its_function_hangs(hang, number):
    write_app(CHILDREN + hang)
    with subprocess.Popen(
        [sys.executable, "-c", CALLER, PYTHON or ""], start_new_session=True
    ) as caller:
        until(lambda: len(noted("children")) == 2, "the function's children")
        descendants = [child.pid for child in psutil.Process(caller.pid).children(recursive=True)]
        os.killpg(caller.pid, number)
    assert len(descendants) == 4
    until(lambda: not any(map(is_alive, descendants)), "the end of every process")


@pytest.mark.slow
@pytest.mark.parametrize(
    "lingering",
    [
        "start_children()",
        "threading.Thread(target=time.sleep, args=[1000]).start()",
        "import multiprocessing; multiprocessing.Process(target=time.sleep, args=[1000]).start()",
    ],
)
def test_a_normal_end_runs_exit_handlers_and_leaves_nothing(monkeypatch, lingering):
    monkeypatch.setattr(process, "EXIT_SECONDS", 1)
    handler = (
        "import atexit; atexit.register(lambda: note('exits', threading.current_thread().name))"
    )
    write_app(f"{CHILDREN}\n{handler}\n{lingering}\ndef answer(messages): return 'yes'")
    assert reply_of(entry()) == "yes"
    assert noted("exits") == ["MainThread"]
    assert not any(map(is_alive, noted("imports") + noted("children")))


# What is sent and returned


def test_a_function_is_sent_role_and_content_alone():
    write_app("def answer(messages): return str([sorted(turn) for turn in messages])")
    thought = {
        "role": "assistant",
        "content": "21",
        "reasoning_content": "Hm",
        "thinking_blocks": [],
    }
    assert ask_all(entry(), [[thought, *user("Sure?")]]) == [str([["content", "role"]] * 2)]
    assert thought["reasoning_content"] == "Hm"


@pytest.mark.parametrize(
    "value",
    [
        "('Final answer: 21', ['doc1'])",
        "['Final answer: 21', 'doc1']",
        "{'content': ('Final answer: 21', ['doc1'])}",
        "{'content': object()}",
        "(piece for piece in 'ab')",
        "stream()",
        "b'21'",
        "21",
        "object()",
        "None",
    ],
)
def test_a_value_that_is_no_reply_gets_a_message_that_names_the_shapes(value):
    write_app(f"async def stream(): yield 'a'\ndef answer(messages): return {value}")
    failure = reply_of(entry())
    assert failure.kind == "rejected"
    assert "Return text, or a message with `content`" in failure.cause


@pytest.mark.parametrize(
    "value",
    ["{'content': 'é'}", "Sdk({'content': 'é'})", "[Sdk({'type': 'text', 'text': 'é'})]"],
)
def test_a_message_may_be_a_dict_or_an_sdks_object(value):
    write_app(f"""
        class Sdk:
            def __init__(self, fields): self.fields = fields
            def model_dump(self, mode): return self.fields
        def answer(messages): return {value}
    """)
    assert reply_of(entry()) == "é"


def test_a_reply_past_16_mb_costs_its_row():
    write_app("def answer(messages): return 'é' * int(messages[0]['content'])")
    sizes = [8 * MEGABYTE + 1, 8 * MEGABYTE, 1]  # each character takes two bytes
    too_large, largest, small = ask_all(entry(), [user(size) for size in sizes])
    assert too_large.kind == "rejected"
    assert "16 MB" in too_large.cause
    assert len(largest) == 8 * MEGABYTE
    assert small == "é"
