"""Looking after a store: migrations, back ends, upgrades, backups and retention."""
