from newsposts_dagster.doors.cli import main

main()
