-- The store's version when the settings were last saved. So a webhook that was deleted and made anew has another.
ALTER TABLE webhooks ADD COLUMN version bigint NOT NULL DEFAULT 1;
