CREATE TABLE inspection_rules (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    description TEXT,
    phase TEXT NOT NULL,
    priority BIGINT NOT NULL,
    sensitive INTEGER NOT NULL,
    conditions {blob},
    actions {blob}
);
