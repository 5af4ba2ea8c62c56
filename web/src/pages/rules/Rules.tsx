import { Link } from "wouter";
import { Money } from "../../activity/Money";
import { saveFile } from "../../api/download";
import { graphql } from "../../api/graphql";
import { request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { count, percent } from "../../format";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { ExportButton } from "../../ui/DownloadButton";
import { Page } from "../../ui/Page";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href } from "../../url";
import { RuleAction } from "./RuleAction";
import { RuleBadge } from "./RuleBadge";
import { RulesTabs } from "./RulesTabs";
import { ModeSwitch, RulesQuery } from "./saving";

const RecordsQuery = graphql(`
  query RuleRecords($where: TransactionFilter) {
    rules {
      name
      record(where: $where) {
        hitCount pendingCount precision amounts { currency fraudCaught } billing { currency fraudCaught }
      }
    }
  }
`);

const RulesFileQuery = graphql("query RulesFile { rulesFile }");

async function exportRules(): Promise<void> {
  const { rulesFile } = await request(RulesFileQuery, {});
  saveFile("rules.yaml", new Blob([rulesFile], { type: "application/yaml" }));
}

export function Rules() {
  const range = useRange();
  const edits = useMay("edit");
  // The records read transactions, so the rules themselves don't wait for them.
  const records = useAnswer(RecordsQuery, { where: range.where }, range).data?.rules;
  const recordOf = (name: string) => records?.find((rule) => rule.name === name)?.record;
  const create = edits && (
    <Link href={href("/rules/edit")} className="button small primary">
      New rule
    </Link>
  );
  return (
    <Page title="Rules" about={<RulesTabs />} tools={<RangePicker range={range} />}>
      <Panel
        title="All rules"
        hint="Precision is the share of hits labelled fraud so far, leaving out those still to review"
        actions={
          <>
            <ExportButton label="Export as YAML" save={exportRules} />
            {create}
          </>
        }
        answer={useAnswer(RulesQuery, {}, { every: 10_000 })}
      >
        {({ rules }) => (
          <Table
            rows={rules}
            rowKey={({ name }) => name}
            empty="There are no rules yet, so every transaction is allowed. A new rule can be tried on your history, and then run in shadow, before it decides anything."
            columns={[
              {
                title: "Rule",
                kind: "prose",
                cell: ({ name, description, condition }) => (
                  <Link href={href("/rules/edit", { id: name })}>
                    <strong>{name}</strong>
                    {description && <span className="clamp">{description}</span>}
                    <code className="muted clamp">{condition}</code>
                  </Link>
                ),
              },
              { title: "Action", cell: (rule) => <RuleAction rule={rule} /> },
              { title: "Mode", cell: (rule) => <RuleBadge rule={rule} /> },
              { title: "Priority", kind: "number", cell: ({ priority }) => priority },
              {
                title: "Hits",
                kind: "number",
                cell: ({ name }) => (
                  <Link href={href("/search", { ...range.params, rule: name })}>
                    {count(recordOf(name)?.hitCount)}
                  </Link>
                ),
              },
              { title: "To review", kind: "number", cell: ({ name }) => count(recordOf(name)?.pendingCount) },
              { title: "Precision", kind: "number", cell: ({ name }) => percent(recordOf(name)?.precision) },
              {
                title: "Fraud caught",
                kind: "number",
                cell: ({ name }) => (
                  <Money
                    amounts={recordOf(name)?.amounts ?? []}
                    billing={recordOf(name)?.billing}
                    field="fraudCaught"
                  />
                ),
              },
              edits && { title: "Actions", kind: "action", cell: (rule) => <ModeSwitch rule={rule} small /> },
            ]}
          />
        )}
      </Panel>
    </Page>
  );
}
