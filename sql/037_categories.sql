ALTER TABLE entries ADD COLUMN categories text[];  -- as the source gave them; null if it gave none
