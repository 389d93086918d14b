from s2s_cli.cli.app import main

main()
