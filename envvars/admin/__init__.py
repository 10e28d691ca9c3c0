"""The panel's site, and its pages for applications, variables, history and people."""
