import { GroupName, groupName } from "../../activity/groups";
import { Money } from "../../activity/Money";
import { hasStatuses } from "../../activity/Sums";
import { graphql, type ResultOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { useSession } from "../../session/session";
import { formatTime, useZone } from "../../time/zone";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";

const Split = graphql("fragment Split on Group { ...GroupName metrics { count } }", [GroupName]);

const ProfileQuery = graphql(
  `
  query Profile($id: ID!, $from: DateTime, $timeZone: String!, $billed: Boolean!) {
    activity(where: { account: [$id], from: $from }, timeZone: $timeZone) {
      groups(by: [MONTH], first: 240) {
        nodes {
          key
          metrics {
            count approvedCount declinedCount meanRiskScore highRiskCount
            amounts { currency total approvedTotal mean }
            unconvertedCount @include(if: $billed) billing @include(if: $billed) { currency total approvedTotal mean }
          }
          activity {
            types: groups(by: [TYPE], first: 3) { nodes { ...Split } }
            categories: groups(by: [CATEGORY], first: 3) { nodes { ...Split } }
          }
        }
      }
    }
  }
`,
  [Split],
);

function split(groups: ResultOf<typeof Split>[] = []) {
  const parts = groups.filter(groupName).map((group) => `${groupName(group)} ${count(group.metrics.count)}`);
  return parts.length ? <span className="muted">{parts.join(" · ")}</span> : null;
}

export function Profile({ id }: { id: string }) {
  const { keptFrom, billedIn } = useSession();
  const answer = useAnswer(ProfileQuery, { id, from: keptFrom, timeZone: useZone(), billed: !!billedIn });
  const answered = !!answer.data?.activity.groups?.nodes.some(({ metrics }) => hasStatuses(metrics));
  return (
    <Panel title="Monthly profile" className="tall" answer={answer}>
      {({ activity }) => (
        <Table
          rows={(activity.groups?.nodes ?? []).toSorted((a, b) => String(b.key).localeCompare(String(a.key)))}
          rowKey={({ key }) => String(key)}
          empty="This account has no transactions."
          columns={[
            { title: "Month", cell: ({ key }) => formatTime(`${key[0]}-01`, "UTC", "month") },
            { title: "Count", kind: "number", cell: ({ metrics }) => count(metrics.count) },
            answered && {
              title: "Approved",
              kind: "number",
              cell: ({ metrics }) =>
                hasStatuses(metrics) ? (
                  <Money amounts={metrics.amounts} billing={metrics.billing} field="approvedTotal" />
                ) : null,
            },
            {
              title: answered ? "Attempted" : "Total",
              kind: "number",
              cell: ({ metrics }) => <Money {...metrics} field="total" />,
            },
            {
              title: "Mean",
              kind: "number",
              cell: ({ metrics }) => (
                <Money amounts={metrics.amounts} billing={metrics.billing} field="mean" />
              ),
            },
            { title: "Mean risk", kind: "number", cell: ({ metrics }) => count(metrics.meanRiskScore) },
            { title: "High risk", kind: "number", cell: ({ metrics }) => count(metrics.highRiskCount) },
            { title: "Top types", kind: "prose", cell: ({ activity }) => split(activity.types?.nodes) },
            {
              title: "Top categories",
              kind: "prose",
              cell: ({ activity }) => split(activity.categories?.nodes),
            },
          ]}
        />
      )}
    </Panel>
  );
}
