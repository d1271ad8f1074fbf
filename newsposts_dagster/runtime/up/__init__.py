"""`newsposts up`: its processes, its config watch and its demo."""
