"""The daily digest: choosing its stories, summarising them, and sending it once."""
