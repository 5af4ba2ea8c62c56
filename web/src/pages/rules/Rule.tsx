import { PlayIcon } from "@heroicons/react/16/solid";
import { useState } from "react";
import { useHotkeys } from "react-hotkeys-hook";
import { navigate } from "wouter/use-browser-location";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { words } from "../../format";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { RangePicker } from "../../time/RangePicker";
import { useRange } from "../../time/range";
import { Confirm } from "../../ui/Dialog";
import { Page } from "../../ui/Page";
import { Empty, Loaded, Missing } from "../../ui/Panel";
import { adjustParams, href, useParams } from "../../url";
import { Backtest } from "./Backtest";
import { Ideas } from "./Ideas";
import { RuleBadge } from "./RuleBadge";
import { RuleForm } from "./RuleForm";
import { ModeSwitch, RuleFields, type SavedRule } from "./saving";
import { useDraft } from "./useDraft";
import { Versions } from "./Versions";
import "./Rule.css";

const RuleQuery = graphql("query Rule($name: String!) { rule(name: $name) { ...RuleFields } }", [RuleFields]);
const DeleteRule = graphql(
  "mutation DeleteRule($name: String!, $version: Int!) { result: deleteRule(name: $name, version: $version) { errors { message } } }",
);

function DeleteButton({ rule: { name, version } }: { rule: SavedRule }) {
  function leave() {
    tell(`${name} is deleted`);
    navigate(href("/rules"));
  }
  const remove = useChange(DeleteRule, leave);
  return (
    <Confirm
      label="Delete"
      question={`"${name}" will stop judging transactions. Its versions and past decisions stay.`}
      onConfirm={() => remove.run({ name, version })}
    />
  );
}

function Overtaken({ rule, editing }: { rule: SavedRule; editing: ReturnType<typeof useDraft> }) {
  const deed = `${rule.savedBy} ${rule.deleted ? "deleted this rule" : `saved v${rule.version}`}`;
  return (
    <div role="status" className="notice warn stack overtaken">
      <p>
        {editing.draft.version
          ? `${deed} after you began. Your changes are not saved.`
          : `The editor's text came from a link, and may be from before ${deed}.`}
      </p>
      {!rule.deleted && (
        <p>
          {words(rule.mode)}, {rule.action.toLowerCase()}: <code>{rule.condition}</code>
        </p>
      )}
      <div className="row">
        <button type="button" className="button small" onClick={editing.discard}>
          Discard mine
        </button>
        <button type="button" className="button small" onClick={() => editing.rebase(rule.version)}>
          Keep mine
        </button>
      </div>
    </div>
  );
}

function Workbench({ fetched }: { fetched: SavedRule | null }) {
  const range = useRange();
  const edits = useMay("edit");
  const params = useParams();
  // The user's own save counts at once, before the rule has been read again.
  const [own, setOwn] = useState<SavedRule>();
  const rule = fetched && own && own.version > fetched.version ? own : fetched;
  const editing = useDraft(rule);
  const { draft } = editing;
  const linked = params.get("condition") ?? (params.has("backtest") ? rule?.condition : undefined);
  const [tested, setTested] = useState(linked ? { condition: linked, run: 0 } : undefined);

  function onSaved(saved: SavedRule) {
    setOwn(saved);
    editing.followSave(saved);
    adjustParams({ id: saved.name });
  }

  function onSwitched(switched: SavedRule) {
    setOwn(switched);
    editing.followMode(switched);
  }

  function test() {
    if (!draft.condition.trim()) return;
    setTested({ condition: draft.condition, run: Date.now() });
    editing.share();
  }
  const anywhere = { enableOnContentEditable: true, enableOnFormTags: true };
  useHotkeys("mod+enter", (event) => event.repeat || test(), anywhere, [test]);

  const tools = edits && rule && !rule.deleted && (
    <div className="row">
      <DeleteButton rule={rule} />
      <ModeSwitch rule={rule} onSwitched={onSwitched} />
    </div>
  );
  return (
    <Page title={rule?.name ?? "New rule"} about={rule && <RuleBadge rule={rule} />} tools={tools}>
      <div className="split top">
        <div className="stack">
          {rule?.deleted && (
            <p className="notice plain">
              {rule.savedBy} deleted this rule. Saving or restoring it brings it back.
            </p>
          )}
          {edits && rule && editing.overtaken && <Overtaken rule={rule} editing={editing} />}
          <RuleForm
            draft={draft}
            isNew={!rule}
            unchanged={!editing.edited && !rule?.deleted}
            onEdit={editing.edit}
            onSaved={onSaved}
          />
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
            <Backtest {...tested} range={range} edited={tested.condition !== draft.condition} />
          ) : (
            <div className="panel">
              <Empty title="See what it would have caught">
                A backtest runs the condition over stored history, and changes nothing.
              </Empty>
            </div>
          )}
        </div>
        {rule ? (
          <Versions rule={rule} edited={editing.edited} onRestored={onSaved} />
        ) : (
          <Ideas onPick={(condition) => editing.edit({ condition })} />
        )}
      </div>
    </Page>
  );
}

/** One rule's page. With no name, a new rule's. */
export function Rule({ name }: { name: string }) {
  return (
    <Loaded answer={useAnswer(RuleQuery, { name }, { fresh: true })}>
      {({ rule }) =>
        name && !rule ? (
          <Page title="Rule">
            <Missing kind="rule" name={name} />
          </Page>
        ) : (
          <Workbench fetched={rule} />
        )
      }
    </Loaded>
  );
}
