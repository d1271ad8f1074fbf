"""What every part needs: the database, time, errors, files, text, settings and secrets."""
