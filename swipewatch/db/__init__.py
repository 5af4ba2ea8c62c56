"""All SQL: migrations, the rollup declarations and the query planner."""
