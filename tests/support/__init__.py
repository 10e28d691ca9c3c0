"""What tests share: real services, processes and a browser. tests/conftest.py has the guide."""
