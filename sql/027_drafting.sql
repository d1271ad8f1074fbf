-- The stories that a step is working on, written before it starts. A row whose lock is free is that of a run that died.
CREATE TABLE work_in_hand (
    holder text PRIMARY KEY,  -- the name of an advisory lock
    step   text NOT NULL,
    keys   text[] NOT NULL    -- of items, or of entries while they are claimed
);

-- Stories that were in hand when a run died, until they get through that step.
CREATE TABLE crashes (
    step       text NOT NULL,
    key        text NOT NULL,
    times      int NOT NULL DEFAULT 1,
    among      int NOT NULL CHECK (among > 0),  -- how many were in hand the last time
    crashed_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (step, key)
);

-- What waits for a draft, as the last live poll left it. Ranking it all for each page would be slow.
CREATE TABLE backlog (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    best     text[] NOT NULL,                  -- the first few items in line
    told_of  text COLLATE "C" REFERENCES items -- the best when editors were last told, while the queue stays full
);
