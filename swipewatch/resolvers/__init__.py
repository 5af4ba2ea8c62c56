"""How fields are answered: thin functions and batching loaders."""
