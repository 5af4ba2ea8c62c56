import { PlayIcon } from "@heroicons/react/16/solid";
import { type SubmitEvent, useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { navigate } from "wouter/use-browser-location";
import { graphql, type Outcome, type RuleMode } from "../../api/graphql";
import { useAnswer, useChange } from "../../api/queries";
import { withoutCardNumbers } from "../../cards";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Badge } from "../../ui/Badge";
import { Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { Page } from "../../ui/Page";
import { Empty, Frame, Loaded } from "../../ui/Panel";
import { setParams, useParams } from "../../url";
import { Backtest } from "./Backtest";
import { ConditionEditor } from "./ConditionEditor";
import { Ideas } from "./Ideas";
import { ModeSwitch, RuleFields, type SavedRule, useSaveRule } from "./saving";
import { Versions } from "./Versions";
import "./Rule.css";

const RuleQuery = graphql(
  "query Rule($name: String!) { rule(name: $name) { ...RuleFields } rules { name } }",
  [RuleFields],
);
const DeleteRule = graphql(
  "mutation DeleteRule($name: String!) { result: deleteRule(name: $name) { errors { message } } }",
);

const ACTIONS: Record<Outcome, string> = { REVIEW: "Hold for review", BLOCK: "Block", ALLOW: "Allow" };
const MODES: Record<RuleMode, string> = { SHADOW: "Shadow", LIVE: "Live", OFF: "Off" };

interface Props {
  rule: SavedRule | null;
  /** The names in use, since saving under one would replace that rule. */
  taken: string[];
}

function Workbench({ rule, taken }: Props) {
  const range = useRange("30d");
  const linked = useParams().get("condition");
  const edits = useMay("edit");
  const [start, setStart] = useState({ condition: linked ?? rule?.condition ?? "", turn: 0 });
  const [condition, setCondition] = useState(start.condition);
  const [tested, setTested] = useState(linked);
  const [name, setName] = useState(rule?.name ?? "");
  const [action, setAction] = useState(rule?.action ?? "REVIEW");
  const [mode, setMode] = useState(rule?.mode ?? "SHADOW");
  const [priority, setPriority] = useState(String(rule?.priority ?? 0));
  const save = useSaveRule((id) => setParams({ id, condition: null }, { replace: true }));
  const clash = !rule && taken.includes(name.trim());

  function test() {
    if (!condition.trim()) return;
    setTested(condition);
    setParams({ condition: withoutCardNumbers(condition) }, { replace: true });
  }
  useHotkeys("mod+enter", test, { enableOnContentEditable: true, enableOnFormTags: true }, [test]);

  function startFrom(text: string) {
    setStart({ condition: text, turn: start.turn + 1 });
    setCondition(text);
  }

  function submit(event: SubmitEvent) {
    event.preventDefault();
    save.run({ name: name.trim(), condition, action, mode, priority: Number(priority) });
  }

  return (
    <div className="split top">
      <div className="stack">
        <Frame title="Condition">
          <form className="stack padded rule-form" onSubmit={submit}>
            <ConditionEditor
              key={start.turn}
              initial={start.condition}
              readOnly={!edits}
              onChange={setCondition}
            />
            {edits && (
              <div className="row wrap bottom">
                <label className="field grow">
                  Name
                  <input
                    required
                    value={name}
                    disabled={!!rule}
                    onChange={(event) => setName(event.target.value)}
                  />
                </label>
                <Select label="Action" choices={ACTIONS} value={action} onChange={setAction} />
                <Select label="Mode" choices={MODES} value={mode} onChange={setMode} />
                <label className="field">
                  Priority
                  <input
                    type="number"
                    required
                    value={priority}
                    onChange={(event) => setPriority(event.target.value)}
                  />
                </label>
                <button
                  type="submit"
                  className="button primary"
                  disabled={save.pending || clash || !condition.trim()}
                >
                  Save
                </button>
              </div>
            )}
            {clash && <p className="toned bad">Another rule has this name.</p>}
          </form>
        </Frame>
        <div className="row wrap">
          <button
            type="button"
            className="button"
            title="Ctrl-Enter"
            disabled={!condition.trim()}
            onClick={test}
          >
            <PlayIcon className="toned accent" />
            Backtest
          </button>
          <span className="grow" />
          <RangePicker range={range} />
        </div>
        {tested ? (
          <Backtest condition={tested} range={range} edited={tested !== condition} />
        ) : (
          <div className="panel">
            <Empty title="See what it would have caught">
              A backtest runs the condition over stored history, and changes nothing.
            </Empty>
          </div>
        )}
      </div>
      {rule ? <Versions name={rule.name} /> : <Ideas onPick={startFrom} />}
    </div>
  );
}

function Tools({ rule }: { rule: SavedRule }) {
  const remove = useChange(DeleteRule, () => navigate("/rules"));
  return (
    <div className="row">
      <Confirm
        label="Delete"
        question={`"${rule.name}" will stop judging transactions. Its versions and past decisions stay.`}
        onConfirm={() => remove.run({ name: rule.name })}
      />
      <ModeSwitch rule={rule} />
    </div>
  );
}

/** One rule's page. With no name, a new rule's. */
export function Rule({ name }: { name: string }) {
  const edits = useMay("edit");
  return (
    <Loaded answer={useAnswer(RuleQuery, { name })}>
      {({ rule, rules }) => (
        <Page
          title={rule?.name ?? "New rule"}
          about={rule && <Badge value={rule.deleted ? "DELETED" : rule.mode} />}
          tools={edits && rule && !rule.deleted && <Tools rule={rule} />}
        >
          <Workbench key={rule?.version} rule={rule} taken={rules.map((each) => each.name)} />
        </Page>
      )}
    </Loaded>
  );
}
