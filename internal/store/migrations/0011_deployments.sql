ALTER TABLE nodes ADD COLUMN deployment TEXT;
