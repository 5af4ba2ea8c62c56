import type { ReactNode } from "react";
import { EntityLink } from "../activity/links";
import type { Answer } from "../api/queries";
import { count, plural } from "../format";
import { toggled } from "../toggled";
import { Segments, Select } from "../ui/Choices";
import { Panel } from "../ui/Panel";
import { type Column, Table } from "../ui/Table";
import { adjustParams } from "../url";
import { Drawing } from "./Drawing";
import {
  entityOf,
  HOPS,
  keyOf,
  MAX_HOLDERS,
  type Member,
  type Ring,
  type Start,
  useRing,
  useRingChoices,
  VIAS,
  type Via,
  valueKey,
} from "./ring";
import { Value } from "./Value";
import "./Links.css";

const PASSED_OVER_SHOWN = 3;

export const othersOf = (ring?: Ring) => ring?.members.filter(({ hops }) => hops) ?? [];

function Choices() {
  const { via, hops, maxHolders } = useRingChoices();
  const toggle = (one: Via) => adjustParams({ via: toggled(via, one) });
  return (
    <div className="row wrap padded ring-choices">
      <Segments label="How far" choices={HOPS} value={hops} onChange={(hops) => adjustParams({ hops })} />
      <fieldset className="segments" aria-label="Linked by">
        {(Object.keys(VIAS) as Via[]).map((each) => (
          <button key={each} type="button" aria-pressed={via.includes(each)} onClick={() => toggle(each)}>
            {VIAS[each]}
          </button>
        ))}
      </fieldset>
      <Select
        label="Pass over what is shared by over"
        choices={MAX_HOLDERS}
        value={maxHolders}
        onChange={(maxHolders) => adjustParams({ maxHolders })}
      />
    </div>
  );
}

function PassedOver({ values }: { values: Ring["passedOver"] }) {
  if (!values.length) return null;
  const more = values.length - PASSED_OVER_SHOWN;
  return (
    <p className="row wrap padded">
      <span className="muted">Passed over:</span>
      {values.slice(0, PASSED_OVER_SHOWN).map((value) => (
        <span key={valueKey(value)}>
          <Value shared={value} /> <span className="muted">({plural(value.holderCount, "card")})</span>
        </span>
      ))}
      {more > 0 && <span className="muted">and {count(more)} more</span>}
    </p>
  );
}

const COLUMNS: Column<Member>[] = [
  { title: "Card", kind: "text", cell: (member) => <EntityLink {...entityOf(member)} /> },
  { title: "Hops", kind: "number", cell: ({ hops }) => hops },
  {
    title: "Known fraud",
    kind: "number",
    cell: ({ fraudCount }) =>
      fraudCount ? <strong className="toned bad">{count(fraudCount)}</strong> : null,
  },
  {
    title: "Joined by",
    kind: "prose",
    cell: ({ shared, hops }) =>
      shared
        .filter((value) => value.hops === hops)
        .map((value) => <Value key={valueKey(value)} shared={value} />),
  },
];

function summary(ring?: Ring): string {
  const others = othersOf(ring);
  if (!others.length) return "";
  const defrauded = others.filter(({ fraudCount }) => fraudCount).length;
  return `${ring?.truncated ? "The nearest " : ""}${count(others.length)} linked, ${count(defrauded)} with known fraud`;
}

interface Props {
  answer: Answer<Ring>;
  actions?: ReactNode;
  /** Goes after the usual columns. */
  column?: Column<Member>;
}

export function RingPanel({ answer, actions, column }: Props) {
  return (
    <Panel title="Links" hint={summary(answer.data)} className="tall links" answer={answer} actions={actions}>
      {(ring) => (
        <>
          <Choices />
          <PassedOver values={ring.passedOver} />
          {othersOf(ring).length ? (
            <div className="ring-parts">
              <Drawing members={ring.members} />
              <Table rows={othersOf(ring)} rowKey={keyOf} columns={[...COLUMNS, column ?? false]} empty="" />
            </div>
          ) : (
            <p className="muted padded">No other card is linked to it.</p>
          )}
        </>
      )}
    </Panel>
  );
}

/** Over the whole history, whatever range the page shows. */
export function Links(start: Start) {
  return <RingPanel answer={useRing(start)} />;
}
