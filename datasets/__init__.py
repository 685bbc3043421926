"""From a dataset's files to sampled items: sources, readers, columns, keys and sampling."""
