import { useState } from "react";
import { GroupName, groupName } from "../../activity/groups";
import { type Dimension, type Filter, graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { count, words } from "../../format";
import { toggled } from "../../toggled";
import { Panel } from "../../ui/Panel";
import { setParams, useParams } from "../../url";
import { LISTS } from "./filter";

const FacetQuery = graphql(
  `
  query Facet($where: TransactionFilter, $by: Dimension!, $first: Int!) {
    activity(where: $where) { groups(by: [$by], first: $first) { nodes { ...GroupName metrics { count } } } }
  }
`,
  [GroupName],
);

const FIRST = 6;
const MORE = 20;

const ENUMS = ["outcome", "label", "status"] as const;
const FACETS = [...ENUMS, "merchant", "category", "network", "type", "country"] as const;

function Facet({ name, where }: { name: (typeof FACETS)[number]; where: Filter }) {
  const params = useParams();
  const [most, setMost] = useState(FIRST);
  // A facet ignores its own choice, or ticking one value would hide the others.
  const answer = useAnswer(FacetQuery, {
    where: { ...where, [name]: undefined },
    by: name.toUpperCase() as Dimension,
    // One of these may be the group with no value, and one tells whether there are more.
    first: most + 2,
  });
  const groups = answer.data?.activity.groups?.nodes.filter(({ key }) => key[0] != null);
  if (groups?.length === 0) return null;
  return (
    <Panel title={LISTS[name]} className="facet" answer={answer} height={62}>
      {() => (
        <>
          {groups?.slice(0, most).map((group) => {
            const value = group.key[0] ?? "";
            const text = ENUMS.some((each) => each === name) ? words(value) : groupName(group);
            return (
              <label key={value} className="row" title={text}>
                <input
                  type="checkbox"
                  checked={params.getAll(name).includes(value)}
                  onChange={() => setParams({ [name]: toggled(params.getAll(name), value) })}
                />
                <span className="clip grow">{text}</span>
                <span className="muted">{count(group.metrics.count)}</span>
              </label>
            );
          })}
          {groups && groups.length > most && (
            <button type="button" className="more toned accent" onClick={() => setMost(most + MORE)}>
              Show more
            </button>
          )}
        </>
      )}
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
