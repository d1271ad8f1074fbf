"""A file or folder for each platform."""
