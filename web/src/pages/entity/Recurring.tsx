import { EntityLink } from "../../activity/links";
import { Money } from "../../activity/Money";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { money } from "../../format";
import { CalendarDate } from "../../time/Time";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

const RecurringQuery = graphql(`
  query Recurring($id: ID!) {
    all: recurringPayments(where: { account: [$id] }) {
      payments(first: 200) { nodes { id amount currency start end merchant { name } category { id name } } }
    }
    active: recurringPayments(where: { account: [$id], active: true }) { totals { nodes { currency total } } }
  }
`);

export function Recurring({ id }: { id: string }) {
  const answer = useAnswer(RecurringQuery, { id });
  const totals = answer.data?.active.totals.nodes ?? [];
  const hint = totals.length > 0 && (
    <>
      those that go on come to <Money amounts={totals} field="total" />
    </>
  );
  return (
    <Panel title="Recurring payments" className="tall" hint={hint} answer={answer} height={60}>
      {({ all }) => (
        <Table
          rows={all.payments.nodes}
          rowKey={(payment) => payment.id}
          empty={
            <>
              None are known. <code>swipewatch import --as recurring</code> loads them.
            </>
          }
          columns={[
            {
              title: "Merchant",
              kind: "text",
              cell: ({ merchant }) => merchant && <EntityLink kind="merchant" id={merchant.name} />,
            },
            { title: "Category", kind: "text", cell: ({ category }) => category?.name ?? category?.id },
            { title: "Since", cell: ({ start }) => <CalendarDate at={start} /> },
            { title: "Until", cell: ({ end }) => end && <CalendarDate at={end} /> },
            {
              title: "Amount",
              kind: "number",
              cell: ({ amount, currency }) => money(amount, currency, "exact"),
            },
          ]}
        />
      )}
    </Panel>
  );
}
