import { PlayIcon } from "@heroicons/react/16/solid";
import { useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { toast } from "sonner";
import { navigate } from "wouter/use-browser-location";
import { graphql } from "../../api/graphql";
import { useAnswer, useChange } from "../../api/queries";
import { withoutCardNumbers } from "../../cards";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Badge } from "../../ui/Badge";
import { Confirm } from "../../ui/Dialog";
import { Page } from "../../ui/Page";
import { Empty, Loaded } from "../../ui/Panel";
import { adjustParams, useParams } from "../../url";
import { Backtest } from "./Backtest";
import { Ideas } from "./Ideas";
import { BLANK, type Draft, RuleForm } from "./RuleForm";
import { ModeSwitch, RuleFields, type SavedRule } from "./saving";
import { Versions } from "./Versions";
import "./Rule.css";

const RuleQuery = graphql(
  "query Rule($name: String!) { rule(name: $name) { ...RuleFields } rules { name } }",
  [RuleFields],
);
const DeleteRule = graphql(
  "mutation DeleteRule($name: String!) { result: deleteRule(name: $name) { errors { message } } }",
);

function Workbench({ rule, taken }: { rule: SavedRule | null; taken: string[] }) {
  const range = useRange("30d");
  const edits = useMay("edit");
  const linked = useParams().get("condition");
  // Only what the user has changed is held here, so that a newer version shows through the rest.
  const [changes, setChanges] = useState<Partial<Draft>>(
    linked ? { version: rule?.version, condition: linked } : {},
  );
  const [tested, setTested] = useState(linked);
  const draft = { ...BLANK, ...rule, ...changes };
  const edit = (more: Partial<Draft>) => setChanges((past) => ({ version: rule?.version, ...past, ...more }));

  function settle(id: string) {
    setChanges({});
    adjustParams({ id, condition: null });
  }

  function test() {
    if (!draft.condition.trim()) return;
    setTested(draft.condition);
    adjustParams({ condition: withoutCardNumbers(draft.condition) });
  }
  useHotkeys("mod+enter", test, { enableOnContentEditable: true, enableOnFormTags: true }, [test]);

  return (
    <div className="split top">
      <div className="stack">
        {edits && rule && draft.version !== rule.version && (
          <div role="status" className="notice warn row wrap">
            <span className="grow">
              {rule.savedBy} saved v{rule.version} after you began. Your changes are not saved.
            </span>
            <button type="button" className="button small" onClick={() => settle(rule.name)}>
              Discard mine
            </button>
            <button type="button" className="button small" onClick={() => edit({ version: rule.version })}>
              Keep mine
            </button>
          </div>
        )}
        <RuleForm draft={draft} taken={rule ? null : taken} onEdit={edit} onSaved={settle} />
        <div className="row wrap">
          <button
            type="button"
            className="button"
            title="Ctrl-Enter"
            disabled={!draft.condition.trim()}
            onClick={test}
          >
            <PlayIcon className="toned accent" />
            Backtest
          </button>
          <span className="grow" />
          <RangePicker range={range} />
        </div>
        {tested ? (
          <Backtest condition={tested} range={range} edited={tested !== draft.condition} />
        ) : (
          <div className="panel">
            <Empty title="See what it would have caught">
              A backtest runs the condition over stored history, and changes nothing.
            </Empty>
          </div>
        )}
      </div>
      {rule ? (
        <Versions name={rule.name} onRestore={() => settle(rule.name)} />
      ) : (
        <Ideas onPick={(condition) => edit({ condition })} />
      )}
    </div>
  );
}

function Tools({ rule }: { rule: SavedRule }) {
  const remove = useChange(DeleteRule, () => {
    toast(`${rule.name} is deleted`);
    navigate("/rules");
  });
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
          <Workbench rule={rule} taken={rules.map((each) => each.name)} />
        </Page>
      )}
    </Loaded>
  );
}
