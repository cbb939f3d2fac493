"""Many runs side by side, as local processes or Slurm jobs."""
