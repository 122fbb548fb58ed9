CREATE TABLE images (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    name TEXT NOT NULL UNIQUE,
    description TEXT,
    owner TEXT,
    public INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    size BIGINT NOT NULL,
    contents TEXT NOT NULL
);

-- Every file that was ever added. A server removes only those listed here, so
-- one that is started on the wrong database, or an older one, loses none.
CREATE TABLE image_files (sha256 TEXT PRIMARY KEY);
