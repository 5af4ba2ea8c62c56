import { useMay } from "../../session/session";
import { Tabs } from "../../ui/Page";

export function RiskTabs() {
  return (
    useMay("read") && (
      <Tabs tabs={{ "/risk": "Risk tables", "/risk/model": "Model", "/risk/live": "Live traffic" }} />
    )
  );
}
