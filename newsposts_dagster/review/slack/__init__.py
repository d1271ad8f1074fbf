"""The Slack door: cards out, reactions in."""
