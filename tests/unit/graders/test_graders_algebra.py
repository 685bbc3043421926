"""Comparison up to algebra, and the helper process that does it."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from unswayed.protocols.graders import compare_answers, same_answer
from unswayed.protocols.graders.comparing import algebra


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ("(x+1)^2", "x^2 + 2x + 1", True),
        ("x(x+1)^2", "x**3 + 2*x**2 + x", True),
        ("2*sqrt(2)", r"\sqrt{8}", True),
        (r"\sqrt{-80}", r"4 i \sqrt{5}", True),
        (r"\sin(2x)", r"2 \sin (x) \cos (x)", True),
        (r"\log(e^x)", "x", True),
        ("y = 2x + 1", "1 + 2x", True),
        ("π/2", r"\frac{\pi}{2}", True),
        ("1.414214", r"\sqrt{2}", True),
        ("2, -2", "-2, 2", True),
        ("1.41", r"\sqrt{2}", False),
        ("|x|", "x", False),
        ("x^2", "x^2 + 1", False),
        ("x^{10}", "x^10", True),
        ("(1, 2)", "(2, 1)", False),
        ("(1, 2]", "[1, 2]", False),
        ("x + y = 1", "x - y = 1", False),
        (r"x + \frac{30532071}{4096}", r"x + \frac{30532072}{4096}", False),
    ],
)
def test_expressions_are_compared_up_to_algebra(a, b, same):
    assert compare_answers("math", a, b, "Simplify.") is same


def test_only_an_indefinite_integral_may_differ_by_a_constant():
    question = "Find an indefinite integral of sin(2x)."
    assert same_answer("boxed_math", r"\sin^2(x) + C", r"-\frac{1}{2}\cos(2x)", question)
    assert not same_answer("boxed_math", r"\cos^2(x) + C", r"-\frac{1}{2}\cos(2x)", question)
    assert not same_answer("math", "x + 1", "x", r"Find $\int_0^x 1 dt$.")


@pytest.mark.parametrize(
    "wrapper", ["{}", r"\text{{{}}}", r"\frac{{{}}}{{2}}", r"\{{{}, 1\}}", r"x_{{{}}} = 1"]
)
def test_a_reply_is_never_run_as_code(wrapper, tmp_path):
    canary = tmp_path / "canary"
    for code in (f"open('{canary}','w')", f"__import__('os').mkdir('{canary}')"):
        assert not same_answer("math", wrapper.format(code), "x", "")
        assert not algebra.equal(wrapper.format(code), r"\{1, 2\}", False, 0)
    assert not canary.exists()


def test_an_endless_comparison_ends_in_a_worker_thread_and_the_next_one_works(monkeypatch):
    assert same_answer("math", "a + a", "2a", "")
    with ThreadPoolExecutor(1) as pool:
        with monkeypatch.context() as patch:
            patch.setattr(algebra, "SECONDS", 0.3)
            assert (
                pool.submit(compare_answers, "math", "9^{9^{9^{9}}}", "x", "").result(timeout=8)
                is None
            )
        assert pool.submit(same_answer, "math", "b + b", "2b", "").result(timeout=60)


def test_the_helper_dies_with_a_killed_parent_and_never_reruns_its_script(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text(
        "from unswayed.protocols.graders import same_answer\n"
        "open(__file__ + '.runs', 'a').write('x')\n"
        "print(same_answer('math', 'x + x', '2x', ''), flush=True)\n"
        "input()\n"
    )
    with subprocess.Popen(
        [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as parent:
        assert parent.stdout.readline().strip() == b"True"
        [helper] = psutil.Process(parent.pid).children()
        parent.kill()
    deadline = time.monotonic() + 10
    while is_alive(helper):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert (tmp_path / "unguarded.py.runs").read_text() == "x"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
