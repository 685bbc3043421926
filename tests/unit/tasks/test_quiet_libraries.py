"""Which warnings are hidden while we work, and that the filters are put back."""

import warnings

from unswayed.clients.quiet import quiet_libraries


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
