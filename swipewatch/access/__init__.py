"""Who may see and do what: keys, tokens, roles and the anonymised view."""
