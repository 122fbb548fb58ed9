-- Older databases have a second column here, which nothing reads. Newer ones
-- never had it, so the table is copied and not altered.
CREATE TABLE applied_versions (version_id BIGINT PRIMARY KEY);
INSERT INTO applied_versions SELECT version_id FROM schema_versions;
DROP TABLE schema_versions;
ALTER TABLE applied_versions RENAME TO schema_versions;
