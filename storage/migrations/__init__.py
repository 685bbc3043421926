"""Reads and upgrades the lakes of earlier releases, with one module for each format.

`format1.py` reads what only format 1 wrote, and `format2.py` brings a lake up to format 2.
`migrate` in `runs/writing.py` applies the steps, before anything is written to an older lake.
"""
