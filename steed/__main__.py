from steed.cli.main import main

main()
