"""The commands and their output. A heavy library loads only in the commands that need it."""
