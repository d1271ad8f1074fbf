"""The processes of a home: Postgres, Dagster and their supervisor."""
