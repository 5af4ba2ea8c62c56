import { Newer } from "../../activity/Newer";
import { Sums } from "../../activity/Sums";
import { type Snapshot, useTotals } from "../../activity/snapshot";
import type { Filter } from "../../api/graphql";
import { count } from "../../format";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Transactions } from "../../transactions/Transactions";
import { Page } from "../../ui/Page";
import { hasFailed } from "../../ui/Panel";
import { useParams } from "../../url";
import { MoreLikeThese } from "../rules/MoreLikeThese";
import { Export } from "./Export";
import { Facets } from "./Facets";
import { Filters } from "./Filters";
import { FIELDS, readFilter } from "./filter";
import { NamedAccounts } from "./NamedAccounts";
import "./Search.css";

function Found({ snapshot: { metrics } }: { snapshot: Snapshot }) {
  if (!metrics.count) return "0 found";
  return (
    <>
      {count(metrics.count)} found · <Sums metrics={metrics} />
    </>
  );
}

function LikeTheSearch() {
  const [params, range] = [useParams(), useRange()];
  const terms = Object.keys(FIELDS).flatMap((name) =>
    params.has(name) ? [[name, params.getAll(name)]] : [],
  );
  return (
    terms.length > 0 && (
      <MoreLikeThese params={{ like: "search", ...range.params, ...Object.fromEntries(terms) }} />
    )
  );
}

function Results({ where }: { where: Filter }) {
  const { answer, snapshot } = useTotals(where);
  // A filter that is refused would be refused by each facet too. The list alone says why.
  const failed = hasFailed(answer);
  return (
    <div className={failed ? "" : "split lead top search"}>
      {!failed && <Facets where={where} />}
      <Transactions
        where={where}
        hint={snapshot && <Found snapshot={snapshot} />}
        actions={
          <>
            {!!snapshot?.metrics.count && <LikeTheSearch />}
            {(snapshot || failed) && <Export where={where} snapshot={snapshot} />}
          </>
        }
      />
    </div>
  );
}

export function Search() {
  const range = useRange();
  const where = { ...range.where, ...readFilter(useParams()) };
  const readsNames = useMay("read");
  return (
    <Page title="Search" tools={<RangePicker range={range} />}>
      <Filters />
      {readsNames && where.text && <NamedAccounts text={where.text} />}
      <Newer where={where} />
      <Results where={where} />
    </Page>
  );
}
