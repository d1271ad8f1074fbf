# For your own Dagster: newsposts exec -- dagster dev -w workspace.yaml
load_from:
  - python_module:
      module_name: newsposts_dagster.definitions
      location_name: newsposts
