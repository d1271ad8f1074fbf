"""The Slack door: cards out; clicks, reactions and typed commands in."""
