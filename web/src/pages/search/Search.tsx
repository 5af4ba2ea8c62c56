import { Money } from "../../activity/Money";
import { type Filter, graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Transactions } from "../../transactions/Transactions";
import { Page } from "../../ui/Page";
import { useParams } from "../../url";
import { Export } from "./Export";
import { Facets } from "./Facets";
import { Filters } from "./Filters";
import { readFilter } from "./filter";
import { NamedAccounts } from "./NamedAccounts";
import "./Search.css";

const MatchesQuery = graphql(`
  query Matches($where: TransactionFilter) { activity(where: $where) { metrics { count amounts { currency total } } } }
`);

function Matches({ where }: { where: Filter }) {
  const { data, outdated } = useAnswer(MatchesQuery, { where });
  if (!data || outdated) return null;
  const { metrics } = data.activity;
  return (
    <>
      {count(metrics.count)} found
      {metrics.count > 0 && (
        <>
          {" "}
          · <Money amounts={metrics.amounts} field="total" />
        </>
      )}
    </>
  );
}

export function Search() {
  const range = useRange("30d");
  const where = { ...range.where, ...readFilter(useParams()) };
  const readsNames = useMay("read");
  return (
    <Page title="Search" tools={<RangePicker range={range} />}>
      <Filters />
      {readsNames && where.text && <NamedAccounts text={where.text} />}
      <div className="split lead top search">
        <Facets where={where} />
        <Transactions where={where} hint={<Matches where={where} />} actions={<Export where={where} />} />
      </div>
    </Page>
  );
}
