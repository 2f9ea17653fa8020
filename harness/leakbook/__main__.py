from leakbook.cli import main

main()
