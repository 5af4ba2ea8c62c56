import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Page } from "../../ui/Page";
import { Comparison } from "./Comparison";
import { Drift } from "./Drift";
import { RiskTabs } from "./RiskTabs";

export function LiveModels() {
  const range = useRange();
  return (
    <Page title="Risk" about={<RiskTabs />} tools={<RangePicker range={range} />}>
      <Comparison where={range.where} />
      <Drift where={range.where} />
    </Page>
  );
}
