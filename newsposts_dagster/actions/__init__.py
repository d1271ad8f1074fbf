"""Everything that a person can do, one function each, shared by Slack, the desk and the command line.

Every action is called as `action(db, config, actor, ...)`. It returns a typed result or raises a `Refusal`.

    access.py          who may do what: start here
    refusals.py        why an action can be refused
    receipts.py        what an action did, and how a door puts that and refusals into words
    item_state.py      locks an item, and checks the version that the actor saw (with last_shown.py)
    decide.py          approve, reject, edit and approve; approve or reject a batch
    revise.py          edit, retitle, redraft, reopen
    pass_on.py         hand a draft on to those who may approve it
    correct.py         correct, retract, cancel, reschedule
    resolve.py         settle a post that needs a person
    source_changes.py  answer a change at a story's source
    article_changes.py leave posts as they are, although their article has changed
    pasted_links.py    follows a link that an edit has in place of the story's own
    submit.py          submit a link, an article or clips; import links
    learning.py        remove an example; add or remove a standing rule; "not a repeat"
    operate.py         pause, resume, rename, release, erase, sign in
"""
