import { Ranking } from "../../activity/Ranking";
import { scopeOf } from "../../activity/scope";
import { Totals } from "../../activity/Totals";
import { Amount, Approval, FraudRate, Volume } from "../../activity/Trends";
import { useSession } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Page } from "../../ui/Page";
import { LatestAlerts } from "./LatestAlerts";
import { Pulse } from "./Pulse";
import { TopAccounts } from "./TopAccounts";
import { Welcome } from "./Welcome";
import "./Overview.css";

export function Overview() {
  const range = useRange();
  const scope = { ...scopeOf(range), every: range.every };
  if (!useSession().extent) {
    return (
      <Page title="Welcome to Swipewatch">
        <Welcome />
      </Page>
    );
  }
  return (
    <Page title="Overview" tools={<RangePicker range={range} />}>
      <Totals scope={scope} />
      <div className="split">
        <div className="stack">
          <Volume scope={scope} />
          <div className="columns trends">
            <Approval scope={scope} />
            <FraudRate scope={scope} />
            <Amount scope={scope} />
          </div>
        </div>
        <div className="stack">
          <Pulse />
          <LatestAlerts />
        </div>
      </div>
      <div className="columns rankings">
        <Ranking of="merchants" scope={scope} />
        <Ranking of="categories" otherwise="defraudedMerchants" scope={scope} />
        <TopAccounts key={JSON.stringify(scope.where)} scope={scope} />
        <Ranking of="bins" otherwise="defraudedCards" scope={scope} />
      </div>
    </Page>
  );
}
