-- Each ends in id, which is the order of a page.
CREATE INDEX nodes_by_state ON nodes (provision_state, id);
CREATE INDEX nodes_by_driver ON nodes (driver, id);
CREATE INDEX nodes_by_time ON nodes (created_at, id);
CREATE INDEX nodes_by_class ON nodes (resource_class{nulls first}, id);
CREATE INDEX nodes_by_shard ON nodes (shard{nulls first}, id);
CREATE INDEX nodes_by_owner ON nodes (owner, id) WHERE owner IS NOT NULL;
CREATE INDEX nodes_by_lessee ON nodes (lessee, id) WHERE lessee IS NOT NULL;
CREATE INDEX nodes_by_group ON nodes (conductor_group, id) WHERE conductor_group IS NOT NULL;
CREATE INDEX nodes_by_fault ON nodes (fault, id) WHERE fault IS NOT NULL;
CREATE INDEX nodes_by_instance_name ON nodes (instance_name, id) WHERE instance_name IS NOT NULL;
CREATE INDEX nodes_in_maintenance ON nodes (id) WHERE maintenance = 1;
CREATE INDEX nodes_retired ON nodes (id) WHERE retired = 1;
CREATE INDEX nodes_associated ON nodes (id) WHERE instance_uuid IS NOT NULL;
CREATE INDEX nodes_unassociated ON nodes (id) WHERE instance_uuid IS NULL;

-- SQLite's unique index of names has this order already.
{postgres only} CREATE INDEX nodes_by_name ON nodes (name NULLS FIRST, id);
{postgres only} DROP INDEX nodes_to_allocate;
{postgres only} CREATE INDEX nodes_to_allocate ON nodes (resource_class, provision_state, provision_updated_at NULLS FIRST, id) WHERE instance_uuid IS NULL;
