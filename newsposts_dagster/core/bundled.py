from newsposts_dagster.core.files import bundled as bundled
