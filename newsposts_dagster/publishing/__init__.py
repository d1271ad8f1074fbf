"""Sends approved posts, changes live ones and reads them back. `dispatcher.py` is the place to start."""
