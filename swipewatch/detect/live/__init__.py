"""Windows over transactions as they arrive, from what this process holds of each key's recent history."""
