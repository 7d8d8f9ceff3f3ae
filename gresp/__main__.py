from gresp.cli import main

main()
