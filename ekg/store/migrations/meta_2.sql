-- DuckDB cannot add a column with a constraint, so these have none.
ALTER TABLE meta.data_source ADD COLUMN admin_secret_ref VARCHAR;
ALTER TABLE meta.entity_mapping ADD COLUMN detect_deletes BOOLEAN DEFAULT TRUE;
ALTER TABLE meta.entity_mapping ADD COLUMN duplicates VARCHAR DEFAULT 'reject';

CREATE TABLE meta.key_secret (
    is_only  BOOLEAN PRIMARY KEY DEFAULT TRUE CHECK (is_only),
    secret   VARCHAR NOT NULL
);
INSERT INTO meta.key_secret (secret) SELECT gen_random_uuid()::text || gen_random_uuid()::text;

CREATE TABLE meta.privacy_policy (
    gsr_client_id   UUID NOT NULL,
    gsr_inst_id     UUID NOT NULL,
    policy_name     VARCHAR NOT NULL,
    class_name      VARCHAR,
    action          VARCHAR NOT NULL DEFAULT 'drop' CHECK (action IN ('keep', 'hash', 'redact', 'drop', 'transform')),
    transform_expr  TEXT,
    UNIQUE (gsr_client_id, gsr_inst_id, policy_name, class_name)
);

CREATE TABLE meta.erasure (
    gsr_client_id  UUID NOT NULL,
    gsr_inst_id    UUID NOT NULL,
    id_hash        VARCHAR NOT NULL,
    key_id         VARCHAR NOT NULL,
    erased_at      TIMESTAMP NOT NULL,
    undone_at      TIMESTAMP,
    origins        TEXT NOT NULL,
    PRIMARY KEY (gsr_client_id, gsr_inst_id, id_hash)
);
