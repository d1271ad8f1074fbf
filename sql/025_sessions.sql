-- The desk's sign-ins. A cookie counts only while its row is here, so deleting the row ends it in every browser.
-- The id alone signs nobody in: the cookie that carries it is sealed with the home's key.
CREATE TABLE desk_sessions (
    id         uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    editor     text NOT NULL,
    expires_at timestamptz NOT NULL
);
