"""Signing in: passwords with a lockout, second factors, and OpenID Connect."""
