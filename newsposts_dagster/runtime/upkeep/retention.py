from newsposts_dagster.store.retention import prune as prune
