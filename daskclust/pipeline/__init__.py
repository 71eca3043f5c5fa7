"""The steps of a job, for every method and entry point: plan, sample, fit, refine and label."""
