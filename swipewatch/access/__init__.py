"""Who may see and do what: keys, tokens, roles, scopes and the anonymised view."""
