"""The pages that `newsposts up` serves."""
