"""Who may do what: users, applications, roles, tokens and the audit log."""
