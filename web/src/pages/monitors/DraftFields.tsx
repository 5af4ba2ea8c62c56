import { XMarkIcon } from "@heroicons/react/16/solid";
import type { Dimension, Filter } from "../../api/graphql";
import { json } from "../../format";
import { useSession } from "../../session/session";
import { ZONES } from "../../time/zone";
import { choicesOf, Select } from "../../ui/Choices";
import { ConditionEditor } from "../rules/ConditionEditor";
import {
  BOUNDS,
  type Bound,
  DEVIATIONS,
  dimensionName,
  filterOf,
  MEASURES,
  type Measure,
} from "./definitions";
import { type Draft, inPercent, type Trigger } from "./draft";

const MOST_DIMENSIONS = 4;
const GROUPINGS =
  `MERCHANT BIN BIN8 COUNTRY LOCATION CATEGORY TYPE NETWORK CURRENCY CARD ACCOUNT DEVICE IP EMAIL
  STATUS DECLINE_REASON THREE_D_SECURE LABEL OUTCOME TAG RULE AMOUNT_BAND`.split(/\s+/) as Dimension[];
const MEASURE_NAMES = Object.fromEntries(Object.entries(MEASURES).map(([each, [name]]) => [each, name]));

interface Props {
  draft: Draft;
  onEdit(changes: Partial<Draft>): void;
}

/** A choice for each dimension that it has, and one for another. */
function Grouping({ draft: { by }, onEdit }: Props) {
  return [...by, "" as const].slice(0, MOST_DIMENSIONS).map((chosen, at) => {
    const free = [...new Set([...GROUPINGS, ...by])].filter((each) => each === chosen || !by.includes(each));
    const names = Object.fromEntries(free.map((each) => [each, dimensionName(each)]));
    return (
      <Select<string>
        // biome-ignore lint/suspicious/noArrayIndexKey: a choice keeps its place, and the focus, when it changes
        key={at}
        label={at ? "And each" : "For each"}
        choices={{ "": at ? "–" : "All together", ...names }}
        value={chosen}
        onChange={(next) =>
          onEdit({ by: [...by.slice(0, at), next, ...by.slice(at + 1)].filter(Boolean) as Dimension[] })
        }
      />
    );
  });
}

function Firing({ draft: { unusual, bounds, measure }, onEdit }: Props) {
  function choose(trigger: Trigger, at: number) {
    if (!(trigger in BOUNDS)) return onEdit({ unusual: trigger as Draft["unusual"], bounds: [] });
    const next = [...bounds];
    next[at] = [trigger as Bound, bounds[at]?.[1] ?? ""];
    onEdit({ unusual: null, bounds: next });
  }
  const shown: [Trigger, string][] = unusual ? [[unusual, ""]] : bounds;
  return shown.map(([trigger, text], at) => (
    // biome-ignore lint/suspicious/noArrayIndexKey: as above
    <div key={at} className="row bottom">
      <Select<Trigger>
        label={at ? "And" : "Fires when"}
        choices={{ ...DEVIATIONS, ...BOUNDS }}
        value={trigger}
        onChange={(next) => choose(next, at)}
      />
      {!unusual && (
        <label className="field">
          {inPercent(measure) ? "Limit, in %" : "Limit"}
          <input
            type="number"
            step="any"
            required
            value={text}
            onChange={({ target }) =>
              onEdit({ bounds: bounds.map((each, n) => (n === at ? [each[0], target.value] : each)) })
            }
          />
        </label>
      )}
    </div>
  ));
}

/** The condition, and what else a starter, a search or the API has put in the filter. */
function Filtering({ draft, onEdit, readOnly }: Props & { readOnly: boolean }) {
  const { condition, ...others } = filterOf(draft);
  const parts = Object.entries(others);
  return (
    <div className="field">
      Only the transactions where (optional, and with no windows)
      <ConditionEditor
        value={condition ?? ""}
        example='type == "online" and amount > 100'
        readOnly={readOnly}
        onChange={(text) => onEdit(withFilter(draft, { condition: text.trim() ? text : undefined }))}
      />
      <div className="row wrap">
        {parts.map(([name, value]) => (
          <button
            key={name}
            type="button"
            className="button small chip"
            title="Remove this filter"
            onClick={() => onEdit(withFilter(draft, { [name]: undefined }))}
          >
            <span className="muted">{name}</span>
            <span className="clip">{[value].flat().map(json).join(", ")}</span>
            <XMarkIcon className="muted" />
          </button>
        ))}
      </div>
    </div>
  );
}

/** A part that is undefined is taken out. */
export function withFilter(draft: Pick<Draft, "where">, parts: Filter): Pick<Draft, "where"> {
  return { where: JSON.parse(JSON.stringify({ ...filterOf(draft), ...parts })) };
}

export function DraftFields({ draft, onEdit, readOnly }: Props & { readOnly: boolean }) {
  const { measure, over, by, minCount, unusual, timeZone } = draft;
  const { currencies } = useSession();
  const currency = filterOf(draft).currency?.[0] ?? null;
  return (
    <fieldset className="stack" disabled={readOnly}>
      <div className="row wrap bottom">
        <Select<string>
          label="Measure"
          choices={MEASURE_NAMES}
          value={measure}
          onChange={(next) => onEdit({ measure: next as Measure })}
        />
        {MEASURES[measure][1] === "money" && !by.includes("CURRENCY") && (
          <Select
            label="Currency"
            choices={choicesOf("Choose one", currencies, currency)}
            value={currency}
            onChange={(next) => onEdit(withFilter(draft, { currency: next ? [next] : undefined }))}
          />
        )}
        <label className="field" title="As in 15m, 1h or 7d">
          Over the last
          <input required size={6} value={over} onChange={({ target }) => onEdit({ over: target.value })} />
        </label>
        <Grouping draft={draft} onEdit={onEdit} />
      </div>
      <div className="row wrap bottom">
        <Firing draft={draft} onEdit={onEdit} />
        <label className="field" title="A key that has, and usually has, fewer than this opens no incident">
          Fewest transactions
          <input
            type="number"
            min={1}
            placeholder={unusual ? "5" : "1"}
            value={minCount}
            onChange={({ target }) => onEdit({ minCount: target.value })}
          />
        </label>
        {unusual && (
          <Select<string>
            label="The week's time zone"
            choices={Object.fromEntries([timeZone, ...ZONES].map((zone) => [zone, zone]))}
            value={timeZone}
            onChange={(next) => onEdit({ timeZone: next })}
          />
        )}
      </div>
      <Filtering draft={draft} onEdit={onEdit} readOnly={readOnly} />
    </fieldset>
  );
}
