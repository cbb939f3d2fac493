"""The run directory: what it holds, how it is loaded, and how it is continued."""
