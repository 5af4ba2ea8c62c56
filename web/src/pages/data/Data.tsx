import type { ReactNode } from "react";
import { useMay } from "../../session/session";
import { Page, Tabs } from "../../ui/Page";

const TABS = { "/data": "Imports", "/data/rejected": "Rejected rows" };
const ADMIN_TABS = {
  "/data/import": "Import a file",
  "/data/keys": "Keys",
  "/data/processors": "Processors",
  "/data/webhooks": "Webhooks",
  "/data/audit": "Audit log",
};

export function Data({ children }: { children: ReactNode }) {
  const tabs = { ...TABS, ...(useMay("administer") && ADMIN_TABS) };
  return (
    <Page title="Data" about={<Tabs tabs={tabs} />}>
      {children}
    </Page>
  );
}
