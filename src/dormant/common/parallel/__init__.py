"""Run work on several CPUs.

`batches` splits one computation among forks or threads that share its data. `tasks` runs
independent tasks in worker processes, locally or on a Dask cluster. `isolation` runs native code
that may crash in a child process. `background` computes results ahead of time on idle CPUs.
"""
