-- Why a wrapper is still unresolved, so that a source whose stories are all lost this way does not pass as healthy.
ALTER TABLE unresolved_entries
    ADD error    text,
    ADD blocked  boolean NOT NULL DEFAULT false,  -- its host refused to be asked
    ADD isolated boolean NOT NULL DEFAULT false,  -- the link's own fault: others of its source have been resolved since
    ADD polls    int NOT NULL DEFAULT 0;          -- of its source, after which it was still waiting
