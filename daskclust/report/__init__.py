"""The HTML report of a job, and the plot of its sample."""
