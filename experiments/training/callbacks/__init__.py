"""The callbacks that keep a run directory. Only `disentext train` adds these."""
