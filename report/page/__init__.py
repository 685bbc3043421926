"""The HTML report: one file that opens offline, and its charts. Start at document.py."""
