import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { tell } from "../../messages";
import { Confirm } from "../../ui/Dialog";

export const ActiveModelQuery = graphql("query ActiveModel { activeModel { id } }");

const ActivateModel = graphql(
  "mutation ActivateModel($id: ID!) { result: activateModel(id: $id) { errors { message } } }",
);
const DeactivateModel = graphql(
  "mutation DeactivateModel { result: deactivateModel { errors { message } } }",
);

const ChallengerQuery = graphql("query Challenger { challengerModel { id } }");
const SetChallenger = graphql(
  "mutation SetChallenger($id: ID!) { result: setChallenger(id: $id) { errors { message } } }",
);
const ClearChallenger = graphql(
  "mutation ClearChallenger { result: clearChallenger { errors { message } } }",
);

/** Refuses if the live model is no longer the one that the user was told of. */
export async function requireActive(seen: string | undefined): Promise<void> {
  const id = (await request(ActiveModelQuery, {})).activeModel?.id;
  if (id === seen) return;
  throw new Refusal(
    `A colleague has just ${id ? `activated model ${id}` : "stopped scoring"}. Nothing was changed.`,
  );
}

interface SwitchProps {
  id: string;
  activeId: string | undefined;
  label?: string;
}

export function ModelSwitch({ id, activeId, label = "Activate" }: SwitchProps) {
  const options = { check: () => requireActive(activeId) };
  const activate = useChange(
    ActivateModel,
    () => tell(`Model ${id} scores from the next transaction on`),
    options,
  );
  const deactivate = useChange(DeactivateModel, () => tell("Scoring has stopped"), options);
  return id === activeId ? (
    <Confirm
      small
      label="Stop scoring"
      question="New transactions will get no risk score, so rules that need one will miss them."
      onConfirm={() => deactivate.run({})}
    />
  ) : (
    <Confirm
      small
      label={label}
      question={`Model ${id} will score every new transaction${activeId ? `, in place of model ${activeId}` : ""}.`}
      onConfirm={() => activate.run({ id })}
    />
  );
}

/** Puts a model that is not active in shadow, or takes it out. */
export function ChallengerSwitch({ id, challengerId }: { id: string; challengerId: string | undefined }) {
  async function check() {
    if ((await request(ChallengerQuery, {})).challengerModel?.id === challengerId) return;
    throw new Refusal("A colleague has just changed the challenger. Nothing was changed.");
  }
  const start = useChange(SetChallenger, () => tell(`Model ${id} now scores in shadow`), { check });
  const stop = useChange(ClearChallenger, () => tell("The challenge has ended"), { check });
  return id === challengerId ? (
    <Confirm
      small
      label="End the challenge"
      question={`Model ${id} will no longer score in shadow.`}
      onConfirm={() => stop.run({})}
    />
  ) : (
    <Confirm
      small
      label="Run in shadow"
      question={`Model ${id} will score every new transaction as the challenger${challengerId ? `, in place of model ${challengerId}` : ""}. Its scores decide nothing.`}
      onConfirm={() => start.run({ id })}
    />
  );
}
