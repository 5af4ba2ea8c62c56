import { count } from "../../format";
import { useAsOpenCount } from "../../queue/OpenCount";
import { Queue } from "../../queue/Queue";
import { RuleFilter } from "../../queue/RuleFilter";
import { useMay } from "../../session/session";
import { TransactionDetails } from "../../transactions/TransactionDetails";
import { Segments, Select } from "../../ui/Choices";
import { Page } from "../../ui/Page";
import { useCursor } from "../../ui/Pager";
import { Empty } from "../../ui/Panel";
import { here, setParams, useChoice, useParams } from "../../url";
import { AlertList } from "./AlertList";
import { DismissAll } from "./DismissAll";
import { useAlerts } from "./useAlerts";
import { useQueue } from "./useQueue";

const STATES = { OPEN: "Open", RESOLVED: "Resolved", DISMISSED: "Dismissed" };
const ORDERS = { RAISED: "Newest first", AMOUNT: "Largest first", RISK_SCORE: "Riskiest first" };

export function Alerts() {
  const state = useChoice("state", STATES);
  const order = useChoice("order", ORDERS);
  const after = useCursor();
  const rule = useParams().get("rule");
  const answer = useAlerts(
    {
      state,
      where: rule ? { rule: [rule] } : null,
      orderBy: order === "RAISED" ? null : order,
      first: 50,
      after,
    },
    state === "OPEN" && order === "RAISED" && !after,
  );

  const { alerts, total, selected, reviewing, undo } = useQueue(answer, state);
  const reviews = useMay("review");
  const tools = (
    <div className="row wrap queue-tools">
      {reviews && rule && state === "OPEN" && <DismissAll key={rule} rule={rule} />}
      <RuleFilter rule={rule} />
      <Select
        unlabelled
        label="Order"
        choices={ORDERS}
        value={order}
        onChange={(order) => setParams({ order, id: null })}
      />
    </div>
  );
  const states = (
    <Segments
      label="State"
      choices={STATES}
      value={state}
      onChange={(state) => setParams({ state, id: null })}
    />
  );
  const list =
    alerts.length || total ? (
      <AlertList alerts={alerts} selected={selected} link={(id) => here({ id })} />
    ) : (
      <Empty title={`${state === "OPEN" ? "The queue is clear" : "None yet"}${rule ? " for this rule" : ""}`}>
        {state === "OPEN" && "An alert appears here the moment a live rule holds or blocks a transaction."}
      </Empty>
    );
  useAsOpenCount("alerts", state === "OPEN" && !rule && !answer.outdated ? total : undefined);

  return (
    <Page title="Alerts" className={selected ? "alerts reading" : "alerts"} about={states} tools={tools}>
      <Queue
        answer={answer}
        page={answer.data?.pageInfo}
        total={total}
        hint={total !== undefined && `${count(total)} ${STATES[state].toLowerCase()}`}
        undo={undo}
        list={list}
      >
        {selected && <TransactionDetails id={selected} {...reviewing} />}
      </Queue>
    </Page>
  );
}
