import { XMarkIcon } from "@heroicons/react/16/solid";
import { Link } from "wouter";
import { graphql, type VariablesOf } from "../../api/graphql";
import { useAnswer } from "../../api/queries";
import { plural } from "../../format";
import { useAsOpenCount } from "../../queue/OpenCount";
import { Queue } from "../../queue/Queue";
import { RuleFilter } from "../../queue/RuleFilter";
import { select, useSelection } from "../../queue/useSelection";
import { useMay, useSession } from "../../session/session";
import { Segments, Select } from "../../ui/Choices";
import { Page } from "../../ui/Page";
import { PageFields, useCursor } from "../../ui/Pager";
import { Empty } from "../../ui/Panel";
import { href, setParams, useChoice, useParams } from "../../url";
import { claim, undo, useCaseActions } from "./actions";
import { CaseList, CaseRow } from "./CaseList";
import { CaseView } from "./CaseView";
import { KeyButton, useKey } from "./KeyButton";
import { useCaseEvents } from "./live";
import "./Cases.css";

const CasesQuery = graphql(
  `
  query Cases($state: CaseState, $where: CaseFilter, $orderBy: CaseOrder!, $after: String) {
    cases(state: $state, where: $where, orderBy: $orderBy, after: $after) {
      nodes { ...CaseRow }
      pageInfo { ...PageFields }
      totalCount
      liveCursor
    }
  }
`,
  [CaseRow, PageFields],
);

const VIEWS = {
  open: "Open",
  mine: "Mine",
  unassigned: "Unassigned",
  overdue: "Overdue",
  snoozed: "Snoozed",
  closed: "Closed",
};
const { mine: _, ...VIEWS_OF_A_READER } = VIEWS;
const ORDERS = { OLDEST: "Oldest first", URGENCY: "Most urgent first", NEWEST: "Newest first" };

type View = keyof typeof VIEWS;
type Variables = VariablesOf<typeof CasesQuery>;

const NONE: Record<View, [title: string, text?: string]> = {
  open: ["The queue is clear", "A case opens the moment a live rule holds or blocks a transaction."],
  mine: ["You have no open case", "Claim the next one to start."],
  unassigned: ["No case is waiting"],
  overdue: ["No case is overdue"],
  snoozed: ["No case is snoozed"],
  closed: ["No case has been closed"],
};

/** Cases fall due with no event, so the list is also read again this often. */
const REFRESH_MS = 15_000;

function useQuestion(view: View, orderBy: Variables["orderBy"]): Variables {
  const { name } = useSession();
  const params = useParams();
  const after = useCursor();
  const where = {
    rule: params.get("rule"),
    assignee: view === "mine" ? name : params.get("assignee"),
    assigned: view === "unassigned" ? false : null,
    overdue: view === "overdue" || null,
  };
  if (view === "closed") return { state: "CLOSED", where, orderBy: "LAST_CLOSED", after };
  return { state: view === "snoozed" ? "SNOOZED" : "OPEN", where, orderBy, after };
}

/** The reply may come after the user has gone to another page. */
const onThisPage = (action: (id: string) => void) => (id: string) =>
  location.pathname === "/cases" && action(id);
const showClaimed = onThisPage((id) => setParams({ view: "mine", rule: null, assignee: null, id }));

export function Cases() {
  const works = useMay("review");
  const views: Record<string, string> = works ? VIEWS : VIEWS_OF_A_READER;
  const view = useChoice("view", views) as View;
  const order = useChoice("order", ORDERS);
  const params = useParams();
  const answer = useAnswer(CasesQuery, useQuestion(view, order), { every: REFRESH_MS });
  const page = answer.data?.cases;
  useCaseEvents(answer, page?.liveCursor);

  const { hasLeft, undoable } = useCaseActions();
  const cases = page?.nodes.filter((each) => !hasLeft(each)) ?? [];
  const total = page && page.totalCount - page.nodes.length + cases.length;
  const ids = cases.map(({ id }) => id);
  const { selected, advance } = useSelection(
    ids,
    answer.outdated ? undefined : page?.pageInfo,
    !answer.refreshing,
  );

  const assignee = params.get("assignee");
  const narrowedTo = [assignee, params.get("rule") && "this rule"].filter(Boolean).join(" and ");
  const whole = view === "open" && !narrowedTo && !answer.outdated;
  useAsOpenCount("cases", whole ? total : undefined);
  const tools = (
    <div className="row wrap queue-tools">
      {assignee && (
        <button type="button" className="button" onClick={() => setParams({ assignee: null, id: null })}>
          <span className="clip assignee">{assignee}</span> <XMarkIcon aria-label="Show everyone's" />
        </button>
      )}
      <RuleFilter rule={params.get("rule")} />
      {view !== "closed" && (
        <Select
          unlabelled
          label="Order"
          choices={ORDERS}
          value={order}
          onChange={(order) => setParams({ order, id: null })}
        />
      )}
      <Link href={href("/cases/team")} className="button">
        Team
      </Link>
      {works && (
        <KeyButton letter="n" className="primary" onPress={() => claim(null, showClaimed)}>
          Claim next
        </KeyButton>
      )}
    </div>
  );
  const tabs = (
    <Segments
      label="View"
      choices={views}
      value={view}
      onChange={(view) => setParams({ view, assignee: null, id: null })}
    />
  );
  const undoLast = () => undo(onThisPage(select));
  // The key works while there is nothing to undo yet, since a closing may be on its way.
  useKey("u", undoLast, works);
  const [none, text] = NONE[view];
  const title = narrowedTo ? `${none} for ${narrowedTo}` : none;

  return (
    <Page title="Cases" className={selected ? "cases reading" : "cases"} about={tabs} tools={tools}>
      <Queue
        answer={answer}
        page={page?.pageInfo}
        total={total}
        hint={total !== undefined && plural(total, "case")}
        undo={undoable ? undoLast : undefined}
        list={total ? <CaseList cases={cases} selected={selected} /> : <Empty title={title}>{text}</Empty>}
      >
        {selected && <CaseView id={selected} onDone={advance} />}
      </Queue>
    </Page>
  );
}
