CREATE TABLE media (
    digest     text PRIMARY KEY,
    size       bigint NOT NULL,
    media_type text NOT NULL,
    width      int,  -- of an image
    height     int,
    stored_at  timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE media_chunks (
    digest  text NOT NULL REFERENCES media ON DELETE CASCADE,
    number  int NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (digest, number)
);
ALTER TABLE media_chunks ALTER content SET STORAGE EXTERNAL;  -- video is compressed already
-- An approval names a digest, so the bytes behind one never change.
CREATE TRIGGER immutable BEFORE UPDATE ON media_chunks EXECUTE FUNCTION refuse_change();
