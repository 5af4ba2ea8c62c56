import { PlayIcon } from "@heroicons/react/16/solid";
import { type MouseEvent, type SubmitEvent, useState } from "react";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { plural } from "../../format";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { iso, useRange } from "../../time/range";
import { Page } from "../../ui/Page";
import { Frame, Loaded, Missing, Panel } from "../../ui/Panel";
import { adjustParams, useParams } from "../../url";
import { readFilter } from "../search/filter";
import { Backtest, type Trial } from "./Backtest";
import { DraftFields, withFilter } from "./DraftFields";
import {
  type Definition,
  DefinitionFields,
  inputOf,
  MonitorsQuery,
  type SavedMonitor,
  summaryOf,
} from "./definitions";
import { BLANK, type Draft, definitionOf, draftOf, isSame } from "./draft";
import { Incidents } from "./Incidents";
import { LastCheck } from "./Monitors";
import { MonitorTools, useSaveMonitor } from "./saving";
import "../rules/Rule.css";
import "./Monitor.css";

const StartersQuery = graphql(
  "query StarterMonitors { starterMonitors { name description definition { ...DefinitionFields } } }",
  [DefinitionFields],
);

function Starters({ onPick }: { onPick(name: string, definition: Definition): void }) {
  return (
    <Panel title="Start from an example" answer={useAnswer(StartersQuery, {})}>
      {({ starterMonitors }) => (
        <ul className="ideas">
          {starterMonitors.map(({ name, description, definition }) => (
            <li key={name}>
              <button type="button" onClick={() => onPick(name, definition)}>
                {description}
                <span className="muted">{summaryOf(definition)}</span>
              </button>
            </li>
          ))}
        </ul>
      )}
    </Panel>
  );
}

/** `current` follows the store, while the form keeps to the monitor that its edit began from. */
function Workbench({ current }: { current?: SavedMonitor }) {
  const range = useRange();
  const edits = useMay("edit");
  const searched = withFilter(BLANK, readFilter(useParams()));
  const [seen, setSeen] = useState(current);
  const [name, setName] = useState(current?.name ?? "");
  const [draft, setDraft] = useState(draftOf(current?.definition ?? { ...BLANK, ...searched }));
  const [tested, setTested] = useState<{ draft: Draft; trial: Trial; run: number }>();
  const hidden = seen?.definition.where === null;
  const edited = !seen || !isSame(draft, draftOf(seen.definition));

  /** Carries on from a newer version, with the user's changes or without. Those typed during a save stay. */
  function rebase(next: SavedMonitor, keepsEdits: boolean) {
    setSeen(next);
    setDraft((typed) =>
      keepsEdits || typed !== draft ? { ...typed, paused: next.definition.paused } : draftOf(next.definition),
    );
  }

  const save = useSaveMonitor((saved) => {
    rebase(saved, false);
    adjustParams({ id: saved.name });
  });

  function submit(event: SubmitEvent) {
    event.preventDefault();
    void save.run({ name, version: seen?.version ?? 0, monitor: inputOf(definitionOf(draft)) });
  }

  function test({ currentTarget: { form } }: MouseEvent<HTMLButtonElement>) {
    const inputs = form?.querySelectorAll<HTMLInputElement>("fieldset input") ?? [];
    if (![...inputs].every((input) => input.reportValidity())) return;
    const trial = { monitor: inputOf(definitionOf(draft)), from: iso(range.from), to: iso(range.to) };
    setTested({ draft, trial, run: Date.now() });
  }

  function start(starter: string, definition: Definition) {
    setName(starter);
    setDraft(draftOf(definition));
  }

  return (
    <Page
      title={seen?.name ?? "New monitor"}
      about={current && <LastCheck monitor={current} />}
      tools={edits && seen && <MonitorTools seen={seen} onSaved={(next) => rebase(next, edited)} />}
    >
      {seen && current && current.version > seen.version && (
        <div role="status" className="notice warn row wrap">
          <p className="grow">
            {current.savedBy} has {current.definition.paused ? "paused" : "changed"} this since you opened it.{" "}
            {summaryOf(current.definition)}.
          </p>
          <button type="button" className="button small" onClick={() => rebase(current, false)}>
            Show theirs
          </button>
          {edited && (
            <button type="button" className="button small" onClick={() => rebase(current, true)}>
              Keep mine
            </button>
          )}
        </div>
      )}
      <div className={seen ? "" : "split top"}>
        <Frame title="What it watches" hint={seen && `Saved by ${seen.savedBy}`}>
          <form className="stack padded monitor-form" onSubmit={submit}>
            <DraftFields
              draft={draft}
              readOnly={!edits}
              onEdit={(changes) => setDraft((past) => ({ ...past, ...changes }))}
            />
            {hidden && <p className="notice plain">Its filter is hidden from this role.</p>}
            <div className="row wrap bottom">
              <button type="button" className="button" disabled={hidden} onClick={test}>
                <PlayIcon className="toned accent" />
                Backtest
              </button>
              <RangePicker range={range} />
            </div>
            {edits && (
              <div className="row wrap bottom">
                <label className="field grow">
                  Name
                  <input required value={name} disabled={!!seen} onChange={(e) => setName(e.target.value)} />
                </label>
                <button type="submit" className="button primary" disabled={save.pending || !edited}>
                  Save
                </button>
              </div>
            )}
            {edited && !!current?.openIncidentCount && (
              <p className="notice warn">
                Saving closes its {plural(current.openIncidentCount, "open incident")}.
              </p>
            )}
          </form>
        </Frame>
        {!seen && <Starters onPick={start} />}
      </div>
      {tested && (
        <Backtest
          key={tested.run}
          trial={tested.trial}
          run={tested.run}
          edited={!isSame(draft, tested.draft)}
        />
      )}
      {seen && <Incidents monitor={seen.name} />}
    </Page>
  );
}

/** One monitor's page. With no name, a new monitor's. */
export function Monitor({ name }: { name: string }) {
  return (
    <Loaded answer={useAnswer(MonitorsQuery, {}, { every: 10_000, fresh: true })}>
      {({ monitors }) => {
        const current = monitors.find((each) => each.name === name);
        return name && !current ? (
          <Page title="Monitor">
            <Missing kind="monitor" name={name} />
            <Incidents monitor={name} />
          </Page>
        ) : (
          <Workbench key={name} current={current} />
        );
      }}
    </Loaded>
  );
}
