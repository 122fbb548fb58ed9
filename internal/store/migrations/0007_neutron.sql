ALTER TABLE nodes ADD COLUMN network TEXT;
ALTER TABLE portgroups ADD COLUMN internal_info TEXT;
