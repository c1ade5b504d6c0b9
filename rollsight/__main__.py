from rollsight.cli import main

main()
