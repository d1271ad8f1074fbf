"""A story's page on the web: what it says, whether it is that story, and where its link leads."""
