"""Changing transactions: the write lock, recording, revisions, undo, erasure and versions."""
