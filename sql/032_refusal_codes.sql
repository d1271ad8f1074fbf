-- Why an attempt was refused, as one of the codes in actions/refusals.py. `reason` says it in words.
-- Earlier refusals recorded only the words.
ALTER TABLE refusals ADD COLUMN code text NOT NULL DEFAULT 'other';
