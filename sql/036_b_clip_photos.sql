-- A photo that had metadata is stored without it, and is still known by the digest of the file that was submitted.
ALTER TABLE clips ADD file_digest text UNIQUE;
