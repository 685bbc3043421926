"""Writes a user's Python function into the working folder, and reads the notes that it leaves."""

import os
from contextlib import suppress
from pathlib import Path
from textwrap import dedent

import psutil

PYTHON = os.environ.get("UNSWAYED_TEST_PYTHON")
HEADER = """
import asyncio, ctypes, os, subprocess, sys, threading, time
from pathlib import Path

def note(name, text="."):
    with open(Path(__file__).with_name(name), "a") as file:
        file.write(f"{text}\\n")

note("imports", os.getpid())
"""
HOLD_THE_GIL = "ctypes.PyDLL(None).sleep(1000)"
FAULTS = {
    "raises": ("raise KeyError('bad')", "raised KeyError"),
    "sys.exit": ("sys.exit(3)", "raised SystemExit"),
    "os._exit": ("os._exit(7)", "exit code 7"),
    "segfault": ("ctypes.string_at(0)", "SIGSEGV"),
    "hangs": ("time.sleep(1000)", "no reply within"),
    "holds the GIL": (HOLD_THE_GIL, "no reply within"),
}


def write(files):
    for name, source in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(source))


def write_app(source):
    write({"app.py": HEADER + dedent(source)})


def noted(name):
    if not Path(name).exists():
        return []
    return Path(name).read_text().split()


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False


CHILDREN = """
def start_children():
    stubborn = ["sh", "-c", "trap '' TERM; exec sleep 1000"]
    note("children", subprocess.Popen(stubborn).pid)
    note("children", subprocess.Popen(stubborn, start_new_session=True).pid)
"""
