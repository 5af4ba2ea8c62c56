import { useState } from "react";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { Refusal, request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { plural } from "../../format";
import { useMay } from "../../session/session";
import { DAY } from "../../time/range";
import { Time } from "../../time/Time";
import { Select } from "../../ui/Choices";
import { Confirm } from "../../ui/Dialog";
import { PageFields, Pager, useCursor } from "../../ui/Pager";
import { Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { setParams } from "../../url";

const ItemsQuery = graphql(
  `
  query ListItems($name: String!, $search: String, $after: String) {
    list(name: $name) {
      size
      items(search: $search, first: 25, after: $after) { nodes { key value addedAt expiresAt } pageInfo { ...PageFields } }
    }
  }
`,
  [PageFields],
);

const SizeQuery = graphql("query ListSize($name: String!) { list(name: $name) { size savedBy } }");

const AddItems = graphql(`
  mutation AddListItems($name: String!, $items: [String!]!, $expiresAt: DateTime) {
    result: addListItems(name: $name, items: $items, expiresAt: $expiresAt) { errors { message } }
  }
`);
const RemoveItem = graphql(
  "mutation RemoveListItem($name: String!, $key: String!) { result: removeListItems(name: $name, items: [$key]) { errors { message } } }",
);
const DeleteList = graphql(
  "mutation DeleteList($name: String!) { result: deleteList(name: $name) { errors { message } } }",
);

const LIFETIMES = { 0: "Never", 1: "In a day", 7: "In a week", 30: "In 30 days", 365: "In a year" };

function AddForm({ name }: { name: string }) {
  const [text, setText] = useState("");
  const [days, setDays] = useState("0");
  // What is typed while a slow save is under way stays.
  const add = useChange(AddItems, () =>
    setText((typed) => (typed.startsWith(text) ? typed.slice(text.length) : typed)),
  );
  const items = text.split("\n").filter((line) => line.trim());
  const expiresAt = () => (days === "0" ? null : new Date(Date.now() + Number(days) * DAY).toISOString());
  return (
    <div className="row wrap bottom padded">
      <label className="field grow">
        New items, one on each line
        <textarea
          rows={2}
          value={text}
          autoComplete="off"
          onChange={(event) => setText(event.target.value)}
        />
      </label>
      <Select<string> label="Expire" choices={LIFETIMES} value={days} onChange={setDays} />
      <button
        type="button"
        className="button primary"
        disabled={!items.length || add.pending}
        onClick={() => add.run({ name, items, expiresAt: expiresAt() })}
      >
        Add
      </button>
    </div>
  );
}

export function ListItems({ name }: { name: string }) {
  const edits = useMay("edit");
  // It may be a card number, so it stays out of the address.
  const [search, setSearch] = useState("");
  const answer = useAnswer(ItemsQuery, { name, search: search || null, after: useCursor() });
  const remove = useChange(RemoveItem);
  const size = answer.data?.list?.size ?? 0;
  async function check() {
    const { list } = await request(SizeQuery, { name });
    if (list && list.size > size)
      throw new Refusal(`${list.savedBy} has just added to this list. It is kept.`);
  }
  const drop = useChange(DeleteList, () => setParams({ id: null }), { check });
  const actions = (
    <>
      <input
        type="search"
        aria-label="Find an item"
        placeholder="Find an item"
        autoComplete="off"
        value={search}
        onChange={(event) => {
          setSearch(event.target.value);
          if (location.search.includes("after=")) setParams({});
        }}
      />
      {edits && (
        <Confirm
          label="Delete list"
          question={`"${name}" and its ${plural(size, "item")} will be gone.`}
          onConfirm={() => drop.run({ name })}
        />
      )}
    </>
  );
  return (
    <Panel
      title={`lists.${name}`}
      hint={answer.data?.list && plural(answer.data.list.size, "item")}
      actions={actions}
      answer={answer}
    >
      {({ list }) =>
        list && (
          <>
            {edits && <AddForm name={name} />}
            <Table
              rows={list.items.nodes}
              rowKey={({ key }) => key}
              empty={search ? "No item begins so." : "This list is empty."}
              columns={[
                { title: "Item", kind: "prose", cell: ({ value }) => value },
                { title: "Added", cell: ({ addedAt }) => <Time at={addedAt} style="minute" /> },
                {
                  title: "Expires",
                  cell: ({ expiresAt }) => expiresAt && <Time at={expiresAt} style="minute" />,
                },
                edits && {
                  title: "Actions",
                  kind: "action",
                  cell: ({ key }) => (
                    <button type="button" className="button small" onClick={() => remove.run({ name, key })}>
                      Remove
                    </button>
                  ),
                },
              ]}
            />
            <Pager page={list.items.pageInfo} />
          </>
        )
      }
    </Panel>
  );
}
