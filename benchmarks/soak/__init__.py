"""`newsposts up` under a stream of stories, while its parts and the services around it fail."""
