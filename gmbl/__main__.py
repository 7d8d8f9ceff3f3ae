from gmbl.cli import main

main()
