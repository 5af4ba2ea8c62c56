"""Learns short rules from the labels, and tests them on later days."""
