import { Link } from "wouter";
import { graphql } from "../../api/graphql";
import { request } from "../../api/http";
import { showError, useAnswer, useChange } from "../../api/queries";
import { count } from "../../format";
import { useMay } from "../../session/session";
import { Page } from "../../ui/Page";
import { Empty, Panel } from "../../ui/Panel";
import { Table } from "../../ui/Table";
import { href, setParams } from "../../url";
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
  // While a new list is on its way, another must not stand in for it and take its items.
  const fallback = selected && answer.refreshing ? undefined : lists?.[0];
  const shown = lists?.find(({ name }) => name === selected) ?? fallback;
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
        {lists?.length === 0 && (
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
