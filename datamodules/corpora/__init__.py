"""The built-in corpora: where each comes from, and how its files are read."""
