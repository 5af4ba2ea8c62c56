import { navigate } from "wouter/use-browser-location";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { tell } from "../../messages";
import { Confirm } from "../../ui/Dialog";
import { href } from "../../url";
import { inputOf, MonitorFields, type SavedMonitor } from "./definitions";

const SaveMonitor = graphql(
  `
  mutation SaveMonitor($name: String!, $monitor: MonitorInput!, $version: Count!) {
    result: saveMonitor(name: $name, monitor: $monitor, version: $version) { monitor { ...MonitorFields } errors { message } }
  }
`,
  [MonitorFields],
);
const DeleteMonitor = graphql(
  "mutation DeleteMonitor($name: String!, $version: Count!) { result: deleteMonitor(name: $name, version: $version) { errors { message } } }",
);

export function useSaveMonitor(onSaved: (monitor: SavedMonitor) => void) {
  return useChange(SaveMonitor, ({ monitor }) => {
    if (!monitor) return;
    tell(`${monitor.name} is ${monitor.definition.paused ? "paused" : "saved"}`);
    onSaved(monitor);
  });
}

/** Pausing and resuming save the monitor as it was, whatever the form holds. */
export function MonitorTools({
  seen,
  onSaved,
}: {
  seen: SavedMonitor;
  onSaved(monitor: SavedMonitor): void;
}) {
  const { name, version, definition } = seen;
  const save = useSaveMonitor(onSaved);
  const toggle = () =>
    save.run({ name, version, monitor: inputOf({ ...definition, paused: !definition.paused }) });
  function leave() {
    tell(`${name} is deleted`);
    navigate(href("/monitors"));
  }
  const remove = useChange(DeleteMonitor, leave);
  return (
    <div className="row">
      <Confirm
        label="Delete"
        question={`"${name}" will no longer be checked. Its open incidents close, and all of them are kept.`}
        onConfirm={() => remove.run({ name, version })}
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
