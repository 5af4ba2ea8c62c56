import { useQuery } from "@tanstack/react-query";
import { useEffect, useState } from "react";
import { readTerms, type Terms } from "../../../api/uploads";
import { count, words } from "../../../format";
import { useStore } from "../../../store";
import { Select } from "../../../ui/Choices";
import { Frame } from "../../../ui/Panel";
import { discard, draft, isRunning, preview } from "./draft";
import { Options } from "./Options";
import { Step } from "./Steps";
import "./Upload.css";

/** Takes files that are dropped anywhere on the page, which the browser would otherwise open in its place. */
function useDrop(onDrop: (files: File[]) => void): boolean {
  const [hovering, setHovering] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    function handle(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      setHovering(event.type === "dragover");
      if (event.type === "drop") onDrop([...event.dataTransfer.files]);
    }
    for (const type of ["dragover", "dragleave", "drop"] as const) addEventListener(type, handle, listening);
    return () => listening.abort();
  }, [onDrop]);
  return hovering;
}

function Form({ terms }: { terms: Terms }) {
  const current = useStore(draft);
  const [kind, setKind] = useState(current?.kind ?? "transactions");
  const [fault, setFault] = useState("");
  const limit = `${count(terms.maxBytes / 2 ** 20)} MiB`;
  const storing = current?.storing && isRunning(current);
  const finished = current?.latest.type === "imported";

  function choose([file, ...others]: File[]) {
    if (!file) return;
    if (storing) return setFault("Wait for this import to end, or stop it, before you choose another file.");
    if (others.length) return setFault("Choose one file at a time.");
    if (file.size > terms.maxBytes) {
      return setFault(`${file.name} is over the limit of ${limit}. Split it, or use swipewatch import.`);
    }
    setFault("");
    preview({ file, kind, given: [] });
  }

  function changeKind(chosen: string) {
    setKind(chosen);
    if (current && !finished) preview({ ...current, kind: chosen });
  }

  const hovering = useDrop(choose);
  const kinds = Object.fromEntries(
    Object.keys(terms.fields).map((name) => [name, words(name.toUpperCase())]),
  );
  const forget = current && !storing && (
    <button type="button" className="button small" onClick={discard}>
      {finished ? "Done" : "Discard"}
    </button>
  );
  return (
    <>
      <Frame title="File" hint={current?.file.name} actions={forget} className="upload">
        <fieldset className="stack padded loaded" disabled={storing}>
          {(!current || finished) && (
            <label className={hovering ? "drop hovering" : "drop"}>
              <input
                type="file"
                className="unseen"
                onChange={({ target }) => {
                  choose([...(target.files ?? [])]);
                  target.value = ""; // Or choosing the same file again would do nothing.
                }}
              />
              <strong>Drop a file here, or choose one</strong>
              <span className="muted">
                CSV, Excel, Parquet or JSON Lines, up to {limit}. You see how it is read before anything is
                stored.
              </span>
            </label>
          )}
          <div className="row wrap bottom">
            <Select label="It holds" choices={kinds} value={kind} onChange={changeKind} />
            {current && !finished && <Options current={current} names={terms.options} />}
          </div>
        </fieldset>
      </Frame>
      {fault && (
        <p className="notice bad" role="alert">
          {fault}
        </p>
      )}
      {current && <Step current={current} fields={terms.fields[current.kind] ?? []} />}
    </>
  );
}

export function Upload() {
  const { data, error } = useQuery({ queryKey: ["/import"], queryFn: readTerms });
  if (data) return <Form terms={data} />;
  if (!error) return <div className="skeleton" role="status" aria-label="Loading" style={{ height: 200 }} />;
  return (
    <p className="notice bad" role="alert">
      {error.message}
    </p>
  );
}
