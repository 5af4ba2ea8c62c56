import { type SubmitEvent, useEffect, useState } from "react";
import { Link } from "wouter";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { refresh, useAnswer } from "../../api/queries";
import { percentTick } from "../../format";
import { iso } from "../../time/range";
import { Ago } from "../../time/Time";
import { fromWallClock, midnight, useZone } from "../../time/zone";
import { Dialog } from "../../ui/Dialog";
import { here } from "../../url";
import { requireActive } from "./activation";

const TrainingQuery = graphql(
  "query LatestTraining { trainings(first: 1) { id requestedAt state progress message model { id } } }",
);
const TrainModel = graphql(`
  mutation TrainModel($from: DateTime, $to: DateTime, $activate: Boolean!, $challenge: Boolean!, $texts: [String!]) {
    result: trainModel(from: $from, to: $to, activate: $activate, challenge: $challenge, texts: $texts) { errors { message } }
  }
`);

const isUnderWay = (state?: string) => state === "QUEUED" || state === "RUNNING";

function useLatestTraining() {
  const { data } = useAnswer(
    TrainingQuery,
    {},
    { every: (data) => (isUnderWay(data?.trainings[0]?.state) ? 1000 : 30_000) },
  );
  return data?.trainings[0];
}

function TrainDialog({ activeId, onClose }: { activeId: string | undefined; onClose(): void }) {
  const zone = useZone();
  const [active] = useState(activeId);
  const [activate, setActivate] = useState(!active);
  const train = useChange(TrainModel, onClose, {
    check: async ({ activate }) => (activate ? requireActive(active) : undefined),
  });

  function submit(event: SubmitEvent<HTMLFormElement>) {
    event.preventDefault();
    const form = new FormData(event.currentTarget);
    function bound(name: string, daysLater: number) {
      const day = String(form.get(name));
      return day ? iso(midnight(fromWallClock(day, zone), zone, daysLater)) : null;
    }
    const attributes = String(form.get("attributes")).match(/[^\s,]+/g) ?? [];
    void train.run({
      from: bound("first", 0),
      to: bound("last", 1),
      activate,
      challenge: !activate && form.has("challenge"),
      texts: attributes.map((name) => `attributes.${name.replace(/^attributes\./, "")}`),
    });
  }

  return (
    <Dialog title="Train a model" onClose={onClose}>
      <form className="stack" onSubmit={submit}>
        {Object.entries({ first: "First day", last: "Last day" }).map(([name, label]) => (
          <label key={name} className="field">
            {label}
            <input type="date" name={name} min="1970-01-02" max="2999-12-30" />
          </label>
        ))}
        <p className="muted">
          Days are in {zone}. With none, it learns from the latest months whose fraud has had time to be
          reported.
        </p>
        <label className="field">
          Text attributes to learn from too
          <input name="attributes" placeholder="channel, entry_mode" />
        </label>
        <label className="row">
          <input type="checkbox" checked={activate} onChange={(event) => setActivate(event.target.checked)} />
          {active
            ? `Replace model ${active}, which is live, when it is trained`
            : "Start scoring when it is trained"}
        </label>
        {active && !activate && (
          <label className="row">
            <input type="checkbox" name="challenge" />
            Run it in shadow, as the challenger
          </label>
        )}
        <button type="submit" className="button primary" disabled={train.pending}>
          Train
        </button>
      </form>
    </Dialog>
  );
}

export function TrainButton({ activeId }: { activeId: string | undefined }) {
  const [asking, setAsking] = useState(false);
  const busy = isUnderWay(useLatestTraining()?.state);
  return (
    <>
      <button type="button" className="button primary" disabled={busy} onClick={() => setAsking(true)}>
        Train a model
      </button>
      {asking && <TrainDialog activeId={activeId} onClose={() => setAsking(false)} />}
    </>
  );
}

/** How the latest training is going, why it failed, or where its model is if another is on show. */
export function TrainingNotice({ shownId }: { shownId: string | undefined }) {
  const training = useLatestTraining();
  const busy = isUnderWay(training?.state);
  // Its end brings a new model to show.
  useEffect(() => (busy ? refresh : undefined), [busy]);
  if (!training) return null;
  if (training.state === "DONE") {
    const id = training.model?.id;
    if (!id || !shownId || id === shownId) return null;
    return (
      <p role="status" className="notice accent">
        The newest model is <Link href={here({ id })}>model {id}</Link>.
      </p>
    );
  }
  return (
    <p role="status" className={`notice ${busy ? "accent" : "bad"}`}>
      {busy ? (
        `Training, ${percentTick(training.progress)} done`
      ) : (
        <>
          The training of <Ago at={training.requestedAt} /> failed
        </>
      )}
      : {training.message}
    </p>
  );
}
