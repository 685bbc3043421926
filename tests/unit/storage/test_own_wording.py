"""The list of our own strings, which an erasure does not take for a user's."""

import pytest
from imports import source_files

from unswayed.storage.erasing import own_wording
from unswayed.storage.erasing.own_wording import WORDED_IN, our_strings, strings_in_code

WITHOUT_STORED_WORDING = {"api", "cli", "data", "flows", "operations", "schemas", "storage"}
"""The folders whose sentences are only printed, apart from the files that WORDED_IN names."""


def test_each_folder_of_code_is_either_read_or_declared_free_of_stored_wording():
    folders = {file.parts[0] for file in source_files()}
    assert folders - set(WORDED_IN) <= WITHOUT_STORED_WORDING


def test_a_folder_that_has_moved_is_an_error(monkeypatch):
    monkeypatch.setattr(own_wording, "WORDED_IN", ("no_such_folder",))
    with pytest.raises(FileNotFoundError):
        our_strings.__wrapped__()


def test_a_sentence_that_is_split_over_lines_is_read_whole_and_a_docstring_is_not_read():
    source = '''
def ask(name):
    """Ask Mary Major."""
    plain = (
        "Grade against the answer "
        "key below."
    )
    return (
        f"Tell {name} the answer "
        "key at once."
    )
'''
    expected = {"Grade against the answer key below.", "Tell ", " the answer key at once."}
    assert set(strings_in_code(source)) == expected
