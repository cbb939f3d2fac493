"""Users' own files, folders and datasets, read into labelled sentences."""
