import { GroupName, groupName } from "../../activity/groups";
import { type Dimension, type Filter, graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { compact, words } from "../../format";
import { Panel } from "../../ui/Panel";
import { setParams, useParams } from "../../url";
import { LISTS, toggled } from "./filter";

const FacetQuery = graphql(
  `
  query Facet($where: TransactionFilter, $by: Dimension!) {
    activity(where: $where) { groups(by: [$by], first: 6) { nodes { ...GroupName metrics { count } } } }
  }
`,
  [GroupName],
);

const ENUMS = ["outcome", "label", "status"] as const;
const FACETS = [...ENUMS, "merchant", "category", "network", "type"] as const;

function Facet({ name, where }: { name: (typeof FACETS)[number]; where: Filter }) {
  const params = useParams();
  // A facet ignores its own choice, or ticking one value would hide the others.
  const answer = useAnswer(FacetQuery, {
    where: { ...where, [name]: undefined },
    by: name.toUpperCase() as Dimension,
  });
  const groups = answer.data?.activity.groups?.nodes.filter(({ key }) => key[0] != null);
  if (groups?.length === 0) return null;
  return (
    <Panel title={LISTS[name]} className="facet" answer={answer} height={62}>
      {() =>
        groups?.map((group) => {
          const value = group.key[0] ?? "";
          return (
            <label key={value} className="row">
              <input
                type="checkbox"
                checked={params.getAll(name).includes(value)}
                onChange={() => setParams({ [name]: toggled(params, name, value) })}
              />
              <span className="clip grow">
                {ENUMS.some((each) => each === name) ? words(value) : groupName(group)}
              </span>
              <span className="muted">{compact(group.metrics.count)}</span>
            </label>
          );
        })
      }
    </Panel>
  );
}

export function Facets({ where }: { where: Filter }) {
  return (
    <div className="panel facets">
      {FACETS.map((name) => (
        <Facet key={name} name={name} where={where} />
      ))}
    </div>
  );
}
