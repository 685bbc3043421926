"""The HTML report: one file that opens offline, and its charts as SVG files."""
