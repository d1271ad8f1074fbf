-- What an entry's text was before it became one line, so that drafting can choose a lead from its blocks. Only an
-- entry that may be drafted has a row. Identity and the test for a change of meaning never read it.
CREATE TABLE entry_texts (
    fingerprint uuid PRIMARY KEY,  -- of the entry
    description text NOT NULL,     -- HTML or plain text, as the source gave it
    content     text NOT NULL,     -- the start of its full text
    feed_title  text NOT NULL,
    stored_at   timestamptz NOT NULL DEFAULT now()
) WITH (toast_tuple_target = 8160);  -- compressing would cost a poll more than storing does
