import { navigate } from "wouter/use-browser-location";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { tell } from "../../messages";
import { Confirm } from "../../ui/Dialog";
import { href } from "../../url";
import { inputOf, MonitorFields, MonitorsQuery, type SavedMonitor, summaryOf } from "./definitions";

const SaveMonitor = graphql(
  `
  mutation SaveMonitor($name: String!, $monitor: MonitorInput!) {
    result: saveMonitor(name: $name, monitor: $monitor) { monitor { ...MonitorFields } errors { message } }
  }
`,
  [MonitorFields],
);
const DeleteMonitor = graphql(
  "mutation DeleteMonitor($name: String!) { result: deleteMonitor(name: $name) { errors { message } } }",
);

/** The monitor that an edit began from, and what to do once it is no longer the saved one. */
export interface Basis {
  seen?: SavedMonitor;
  onReplaced(current: SavedMonitor | undefined): void;
}

/** Refuses a change if the saved monitor of that name is not the one that the user has seen. */
function unlessReplaced({ seen, onReplaced }: Basis) {
  return async ({ name }: { name: string }) => {
    const current = (await request(MonitorsQuery, {})).monitors.find((each) => each.name === name);
    if (current?.savedAt === seen?.savedAt) return;
    if (!seen) throw new Refusal(`Another monitor is named "${name}". Choose another name.`);
    onReplaced(current);
    const deed = current
      ? `${current.savedBy} has made it "${summaryOf(current.definition)}"`
      : "It was deleted";
    throw new Refusal(`${deed} since you opened it. Nothing was changed: try again to overrule that.`);
  };
}

export function useSaveMonitor(basis: Basis, onSaved: (monitor: SavedMonitor) => void) {
  return useChange(
    SaveMonitor,
    ({ monitor }) => {
      if (!monitor) return;
      tell(`${monitor.name} is ${monitor.definition.paused ? "paused" : "saved"}`);
      onSaved(monitor);
    },
    { check: unlessReplaced(basis) },
  );
}

/** Pausing and resuming save the monitor as it was, whatever the form holds. */
export function MonitorTools({ seen, onReplaced }: Required<Basis>) {
  const { name, definition } = seen;
  const save = useSaveMonitor({ seen, onReplaced }, onReplaced);
  const toggle = () => save.run({ name, monitor: inputOf({ ...definition, paused: !definition.paused }) });
  function leave() {
    tell(`${name} is deleted`);
    navigate(href("/monitors"));
  }
  const remove = useChange(DeleteMonitor, leave, { check: unlessReplaced({ seen, onReplaced }) });
  return (
    <div className="row">
      <Confirm
        label="Delete"
        question={`"${name}" will no longer be checked. Its open incidents close, and all of them are kept.`}
        onConfirm={() => remove.run({ name })}
      />
      {definition.paused ? (
        <button type="button" className="button" disabled={save.pending} onClick={toggle}>
          Resume
        </button>
      ) : (
        <Confirm
          label="Pause"
          question={`"${name}" will not be checked until you resume it. Its open incidents close.`}
          onConfirm={toggle}
        />
      )}
    </div>
  );
}
