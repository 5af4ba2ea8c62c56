"""Totals that are kept by time bucket, and their refresh."""
