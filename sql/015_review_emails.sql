-- The primary key is what sends a review to an editor once.
CREATE TABLE review_emails (
    revision_id  bigint NOT NULL REFERENCES reviews,
    editor       text NOT NULL,
    -- `sending` is committed before the request leaves, so a crash leaves the truth behind.
    state        text NOT NULL CHECK (state IN ('sending', 'sent', 'unsent', 'refused', 'uncertain')),
    tries        int NOT NULL DEFAULT 1,
    tried_at     timestamptz NOT NULL DEFAULT now(),
    error        text,
    repeat_scope text,  -- the account that would recognise a repeat; null where none would, as with SMTP
    sealed       text,  -- the email, for such a repeat; encrypted, since it holds a sign-in link
    PRIMARY KEY (revision_id, editor)
);
CREATE INDEX review_emails_sending ON review_emails (revision_id) WHERE state = 'sending';
