"""Why a job died, from what it printed."""
