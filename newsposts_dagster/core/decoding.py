from newsposts_dagster.core.files import decode as decode
