ALTER TABLE meta.entity_mapping
    DROP CONSTRAINT entity_mapping_change_mode_check,
    ADD CHECK (change_mode IN ('timestamp', 'hash', 'full', 'log'));
