ALTER TABLE nodes ADD COLUMN imported INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN restored INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN contradicted INTEGER NOT NULL DEFAULT 0;
ALTER TABLE nodes ADD COLUMN reason_by_person INTEGER NOT NULL DEFAULT 0;

-- Until now only history told that a node was imported and not worked on since.
-- Where that has been trimmed, a state that is older than the record tells it.
UPDATE nodes SET imported = 1 WHERE 'import' = COALESCE(
    (SELECT COALESCE(event_type, '') FROM history WHERE node_uuid = nodes.uuid
        AND COALESCE(event_type, '') NOT IN ('monitoring', 'maintenance', 'network') ORDER BY id DESC LIMIT 1),
    CASE WHEN provision_updated_at < created_at THEN 'import' END);

CREATE TABLE refused_logins (
    node_uuid TEXT NOT NULL REFERENCES nodes (uuid) ON DELETE CASCADE,
    digest TEXT NOT NULL,
    PRIMARY KEY (node_uuid, digest)
);
CREATE INDEX refused_logins_by_digest ON refused_logins (digest);
