ALTER TABLE nodes ADD COLUMN vifs TEXT;
CREATE INDEX nodes_by_chassis ON nodes (chassis_uuid) WHERE chassis_uuid IS NOT NULL;
CREATE INDEX nodes_to_allocate ON nodes (resource_class, provision_state, provision_updated_at) WHERE instance_uuid IS NULL;
CREATE INDEX ports_by_group ON ports (portgroup_uuid) WHERE portgroup_uuid IS NOT NULL;

CREATE TABLE chassis (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    description TEXT,
    extra TEXT
);

CREATE TABLE portgroups (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    node_uuid TEXT NOT NULL REFERENCES nodes (uuid) ON DELETE CASCADE,
    name TEXT UNIQUE,
    address TEXT UNIQUE,
    mode TEXT NOT NULL,
    physical_network TEXT,
    category TEXT,
    standalone_ports_supported INTEGER NOT NULL,
    extra TEXT,
    properties TEXT
);
CREATE INDEX portgroups_by_node ON portgroups (node_uuid);

CREATE TABLE allocations (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    name TEXT UNIQUE,
    owner TEXT,
    resource_class TEXT,
    traits TEXT,
    candidate_nodes TEXT,
    state TEXT NOT NULL,
    node_uuid TEXT UNIQUE REFERENCES nodes (uuid) ON DELETE CASCADE,
    last_error TEXT,
    extra TEXT
);

CREATE TABLE volume_connectors (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    node_uuid TEXT NOT NULL REFERENCES nodes (uuid) ON DELETE CASCADE,
    type TEXT NOT NULL,
    connector_id TEXT NOT NULL,
    extra TEXT,
    UNIQUE (type, connector_id)
);
CREATE INDEX volume_connectors_by_node ON volume_connectors (node_uuid);

CREATE TABLE volume_targets (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    node_uuid TEXT NOT NULL REFERENCES nodes (uuid) ON DELETE CASCADE,
    volume_type TEXT NOT NULL,
    volume_id TEXT NOT NULL,
    boot_index INTEGER NOT NULL,
    properties {blob},
    extra TEXT,
    UNIQUE (node_uuid, boot_index)
);

-- The uuid of a conductor is its host name. Its row outlives its leases.
CREATE TABLE conductors (
    id {id},
    uuid TEXT NOT NULL UNIQUE,
    created_at BIGINT NOT NULL,
    updated_at BIGINT,
    alive_until BIGINT
);
