"""The HTTP API, under /api/v1 on the desk's port.

app.py      puts it together, with its OpenAPI document
gate.py     checks the token, the rate and the body's size, before anything is parsed
caller.py   the token's editor: their scopes, their newsrooms, and the item that they name
errors.py   the one shape of an error, and the status of each refusal
lists.py    items, reviews, posts and sources (with rows.py and paging.py)
reviews.py  approve, reject and edit
stories.py  submit and compose
"""
