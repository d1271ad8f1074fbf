from newsposts_dagster.cli import main

main()
