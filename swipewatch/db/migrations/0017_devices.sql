ALTER TABLE transactions
    ADD device text COLLATE "C",
    ADD ip text COLLATE "C",
    ADD email text COLLATE "C",
    ADD country text COLLATE "C";

-- The addresses that an item stands for, if it is an IP address or a range of them.
ALTER TABLE list_items ADD addresses cidr;
CREATE INDEX ON list_items USING gist (addresses inet_ops) WHERE addresses IS NOT NULL;
