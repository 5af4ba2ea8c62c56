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

/** Refuses if the live model is no longer the one that the user was told of. */
export async function requireActive(seen: string | undefined): Promise<void> {
  const id = (await request(ActiveModelQuery, {})).activeModel?.id;
  if (id === seen) return;
  throw new Refusal(
    `A colleague has just ${id ? `activated model ${id}` : "stopped scoring"}. Nothing was changed.`,
  );
}

export function ModelSwitch({ id, activeId }: { id: string; activeId: string | undefined }) {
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
      label="Activate"
      question={`Model ${id} will score every new transaction${activeId ? `, in place of model ${activeId}` : ""}.`}
      onConfirm={() => activate.run({ id })}
    />
  );
}
