"""Pods and CI jobs that prove who they are by OIDC, and so need no token of ours stored."""
