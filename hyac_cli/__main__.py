from hyac_cli.main import main

main()
