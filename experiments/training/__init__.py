"""`disentext train`: a Lightning trainer with a run directory around it."""
