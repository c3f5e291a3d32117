from bandweave.cli import main

main()
