"""A DuckDB copy of `transactions`, for the reports that no rollup or index serves.

It is a cache. One low-priority process on each machine owns the file (`server`), keeps it in step with
PostgreSQL (`follower`) and runs the SQL that other processes send it (`client`). The SQL comes from the same
planner as PostgreSQL's, in another `dialect`.
"""
