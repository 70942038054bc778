from perfdb.cli.main import main

main()
