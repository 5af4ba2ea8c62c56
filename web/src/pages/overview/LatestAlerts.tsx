import { Link } from "wouter";
import { Empty, Panel } from "../../ui/Panel";
import { href } from "../../url";
import { AlertList } from "../alerts/AlertList";
import { useAlerts } from "../alerts/useAlerts";

const SHOWN = 5;

export function LatestAlerts() {
  const answer = useAlerts({ first: SHOWN }, true);
  const queue = (
    <Link href={href("/cases")} className="button small">
      Review
    </Link>
  );
  return (
    <Panel title="Latest alerts" className="grow" actions={queue} answer={answer} height={290}>
      {({ nodes }) =>
        nodes.length ? (
          <AlertList alerts={nodes.slice(0, SHOWN)} link={(id) => href("/alerts", { id })} />
        ) : (
          <Empty title="No alerts yet">
            One appears here the moment a live rule holds or blocks a transaction.
          </Empty>
        )
      }
    </Panel>
  );
}
