import { useEffect } from "react";
import { Link } from "wouter";
import { useChange } from "../../api/changes";
import { graphql } from "../../api/graphql";
import { request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { count } from "../../format";
import { showError } from "../../messages";
import { useMay } from "../../session/session";
import { Page } from "../../ui/Page";
import { Empty, Missing, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { adjustParams, href, setParams } from "../../url";
import { ListItems } from "./ListItems";
import { RulesTabs } from "./RulesTabs";

const ListsQuery = graphql("query Lists { lists { name size } }");
const ListQuery = graphql("query List($name: String!) { list(name: $name) { name } }");
const CreateList = graphql(
  "mutation CreateList($name: String!) { result: saveList(name: $name, items: []) { errors { message } } }",
);

function NewList() {
  const create = useChange(CreateList, (_, { name }) => setParams({ id: name }));
  async function submit(form: FormData) {
    const name = String(form.get("name")).trim();
    // Saving a list that exists would empty it, and a colleague may have made it a moment ago.
    const { list } = await request(ListQuery, { name });
    if (list) setParams({ id: list.name });
    else create.run({ name });
  }
  return (
    <form className="row padded" action={(form) => submit(form).catch(showError)}>
      <input
        className="grow"
        name="name"
        required
        autoComplete="off"
        aria-label="New list's name"
        placeholder="new_list"
      />
      <button type="submit" className="button">
        Create
      </button>
    </form>
  );
}

export function Lists({ selected }: { selected: string }) {
  const answer = useAnswer(ListsQuery, {});
  const edits = useMay("edit");
  const lists = answer.data?.lists;
  const shown = lists?.find(({ name }) => name === selected);
  // The choice is pinned in the address, so that no other list can slip under items that are being typed.
  const first = answer.refreshing ? undefined : lists?.[0]?.name;
  useEffect(() => {
    if (!selected && first) adjustParams({ id: first });
  }, [selected, first]);
  return (
    <Page title="Rules" about={<RulesTabs />}>
      <div className="split lead top">
        <Panel title="Lists" answer={answer}>
          {({ lists }) => (
            <>
              {edits && <NewList />}
              <Table
                rows={lists}
                rowKey={({ name }) => name}
                selected={(list) => list === shown}
                empty="No lists yet."
                columns={[
                  {
                    title: "Name",
                    kind: "text",
                    cell: ({ name }) => <Link href={href("/rules/lists", { id: name })}>{name}</Link>,
                  },
                  { title: "Items", kind: "number", cell: ({ size }) => count(size) },
                ]}
              />
            </>
          )}
        </Panel>
        {shown && <ListItems key={shown.name} name={shown.name} />}
        {selected && !shown && !answer.refreshing && lists && <Missing kind="list" name={selected} />}
        {!selected && lists?.length === 0 && (
          <div className="panel">
            <Empty title="Names, cards or places to watch">
              A rule reads a list by its name: <code>merchant in lists.watch</code>. A card number in a list
              is kept only as a hash.
            </Empty>
          </div>
        )}
      </div>
    </Page>
  );
}
