import { useEffect } from "react";
import { graphql } from "../../api/graphql";
import { cache, useAnswer, useChange } from "../../api/queries";
import { percentTick } from "../../format";
import { Ago } from "../../time/Time";

const TrainingQuery = graphql(
  "query LatestTraining { trainings(first: 1) { id requestedAt state progress message } }",
);
const TrainModel = graphql("mutation TrainModel { result: trainModel { errors { message } } }");

const isUnderWay = (state?: string) => state === "QUEUED" || state === "RUNNING";

function useLatestTraining() {
  const { data } = useAnswer(
    TrainingQuery,
    {},
    { every: (data) => (isUnderWay(data?.trainings[0]?.state) ? 1000 : 30_000) },
  );
  return data?.trainings[0];
}

export function TrainButton() {
  const train = useChange(TrainModel);
  const busy = isUnderWay(useLatestTraining()?.state);
  return (
    <button
      type="button"
      className="button primary"
      disabled={busy || train.pending}
      onClick={() => train.run({})}
    >
      Train a model
    </button>
  );
}

/** How the latest training is going, or why it failed. */
export function TrainingNotice() {
  const training = useLatestTraining();
  const busy = isUnderWay(training?.state);
  // Its end brings a new model to show.
  useEffect(() => (busy ? () => void cache.invalidateQueries() : undefined), [busy]);
  if (!training || training.state === "DONE") return null;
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
