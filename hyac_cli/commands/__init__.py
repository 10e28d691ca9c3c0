"""One module for each topic. `hyac_cli.main` registers them."""
