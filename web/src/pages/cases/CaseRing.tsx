/** The ring around a case, and the members that the case has taken in. */

import { useState } from "react";
import { EntityLink } from "../../activity/links";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { count, plural } from "../../format";
import { othersOf, RingPanel } from "../../links/Links";
import { entityOf, type Holder, keyOf, useRing } from "../../links/ring";
import { tell } from "../../messages";
import { useMay } from "../../session/session";
import { toggled } from "../../toggled";
import { Frame } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { ActionDialog, NoteField } from "./ActionDialog";
import { Changed } from "./actions";
import type { Case } from "./caseQuery";
import { KeyButton } from "./KeyButton";

const AddToCase = graphql(
  `
  mutation AddToCase($id: ID!, $cards: [ID!], $accounts: [ID!], $note: String, $version: Count) {
    result: addToCase(id: $id, cards: $cards, accounts: $accounts, note: $note, version: $version) { ...Changed }
  }
`,
  [Changed],
);

const RemoveFromCase = graphql(
  `
  mutation RemoveFromCase($id: ID!, $cards: [ID!], $accounts: [ID!], $version: Count) {
    result: removeFromCase(id: $id, cards: $cards, accounts: $accounts, version: $version) { ...Changed }
  }
`,
  [Changed],
);

const changeOf = ({ id, version }: Case, holders: Holder[]) => ({
  id,
  version,
  cards: holders.flatMap(({ card }) => card?.id ?? []),
  accounts: holders.flatMap(({ account }) => account?.id ?? []),
});

function TakeIn({ of, holders, onClose }: { of: Case; holders: Holder[]; onClose(): void }) {
  const [note, setNote] = useState("");
  const add = useChange(AddToCase, () => {
    tell(`Case ${of.id} has taken in ${count(holders.length)} more`);
    onClose();
  });
  return (
    <ActionDialog
      label={`Add ${count(holders.length)} to the case`}
      disabled={add.pending}
      onSubmit={() => add.run({ ...changeOf(of, holders), note })}
      onClose={onClose}
    >
      <p>
        Their open alerts move to case {of.id}, even from a colleague's case, and so do later ones until it
        closes. One verdict then covers them all.
      </p>
      <NoteField value={note} onChange={setNote} />
    </ActionDialog>
  );
}

function Members({ of, editable }: { of: Case; editable: boolean }) {
  const remove = useChange(RemoveFromCase, () => tell(`It is no longer in case ${of.id}`));
  return (
    <Frame title="Members" hint={plural(of.memberCount, "member")} className="tall">
      <Table
        rows={of.members}
        rowKey={keyOf}
        empty=""
        columns={[
          { title: "Card or account", cell: (member) => <EntityLink {...entityOf(member)} /> },
          editable && {
            title: "Remove",
            kind: "action",
            cell: (member) => (
              <button
                type="button"
                className="button small"
                aria-label={`Remove ${entityOf(member).name}`}
                disabled={remove.pending}
                onClick={() => remove.run(changeOf(of, [member]))}
              >
                Remove
              </button>
            ),
          },
        ]}
      />
    </Frame>
  );
}

/** `start` is the case's subject, or its first member. */
export function CaseRing({ of, start, ready }: { of: Case; start: Holder; ready: boolean }) {
  const editable = useMay("review") && of.state !== "CLOSED";
  const answer = useRing(entityOf(start));
  const [unticked, setUnticked] = useState<string[]>([]);
  // The dialog keeps the members that were ticked when it opened.
  const [adding, setAdding] = useState<Holder[]>();
  const inside = new Set(of.members.map(keyOf));
  const ticked = othersOf(answer.data).filter((each) => ![...inside, ...unticked].includes(keyOf(each)));
  const toggle = (key: string) => setUnticked(toggled(unticked, key));

  function cell(member: Holder) {
    const key = keyOf(member);
    if (inside.has(key)) return <span className="badge accent">In the case</span>;
    return (
      editable && (
        <input
          type="checkbox"
          aria-label={`Add ${entityOf(member).name}`}
          checked={!unticked.includes(key)}
          onChange={() => toggle(key)}
        />
      )
    );
  }

  const button = editable && ticked.length > 0 && (
    <KeyButton
      letter="i"
      className="small"
      disabled={!ready || answer.outdated}
      onPress={() => setAdding(ticked)}
    >
      {`Add ${count(ticked.length)} to the case`}
    </KeyButton>
  );
  return (
    <>
      <RingPanel answer={answer} actions={button} column={{ title: "In the case", kind: "action", cell }} />
      {of.memberCount > 0 && <Members of={of} editable={editable && ready} />}
      {adding && <TakeIn of={of} holders={adding} onClose={() => setAdding(undefined)} />}
    </>
  );
}
