"""The SQL of reports: filters, the planner, totals, series, groups, risk tables and pages."""
