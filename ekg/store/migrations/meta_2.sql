-- DuckDB cannot add a column with a constraint, so these have none.
ALTER TABLE meta.entity_mapping ADD COLUMN detect_deletes BOOLEAN DEFAULT TRUE;
ALTER TABLE meta.entity_mapping ADD COLUMN duplicates VARCHAR DEFAULT 'reject';
