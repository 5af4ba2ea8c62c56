"""Runs a test's reports in the columnar copy, which only large stores use otherwise."""

import pytest

in_the_copy = pytest.mark.limits(few_report_rows=0, copy_wait_seconds=60)
both_engines = pytest.mark.parametrize(
    "engine", ["postgresql", pytest.param("copy", marks=in_the_copy)], indirect=True
)
