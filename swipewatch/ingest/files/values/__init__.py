"""How times, amounts and words are written, whichever column they are in."""
