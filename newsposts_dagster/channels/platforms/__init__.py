"""A file or folder for each platform, registered in `channels/kinds.py`. Its class gives its length `limit`."""
