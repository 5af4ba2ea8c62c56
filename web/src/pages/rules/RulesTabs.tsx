import { Tabs } from "../../ui/Page";

export function RulesTabs() {
  return <Tabs tabs={{ "/rules": "Rules", "/rules/suggested": "Suggested", "/rules/lists": "Lists" }} />;
}
