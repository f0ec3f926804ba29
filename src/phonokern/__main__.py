from phonokern.cli.main import main

main()
