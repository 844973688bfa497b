"""Read the job list from Slurm."""
