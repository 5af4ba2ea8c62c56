import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import {
  confirm,
  daysAgo,
  downloaded,
  errorMessage,
  expect,
  PHONE,
  record,
  region,
  saveLiveRule,
  sent,
  test,
} from "./fixtures";

// The imports and the model here are known by their ids.
test.use({ store: "history" });

const PAGES = [
  "/",
  "/cases",
  "/cases?id=1",
  "/cases/team",
  "/alerts",
  "/search?status=APPROVED&transaction=flagged",
  "/search?status=APPROVED",
  "/account?id=scanned",
  "/bin?id=401288",
  "/rules",
  "/rules/edit?id=scan&condition=amount>5",
  "/rules/suggested",
  "/rules/lists",
  "/monitors",
  "/monitors/edit",
  "/risk?unit=CARD",
  "/risk/model",
  "/risk/live",
  "/data",
  "/data/import",
  "/data/rejected?id=1",
  "/data/keys",
  "/data/processors",
  "/data/webhooks",
  "/data/audit",
];

async function seriousFindings(page: Page, builder: AxeBuilder): Promise<string[]> {
  // Contrast is misjudged while a panel fades in.
  await page.waitForFunction(() => !document.getAnimations().some((each) => each instanceof CSSTransition));
  const { violations } = await builder.setLegacyMode().analyze();
  return violations
    .filter(({ impact }) => impact === "serious" || impact === "critical")
    .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${page.url()} ${id}: ${html}`));
}

/** Runs in the page. Gives each figure or control that is off screen, cut, covered or too narrow to use. */
function outOfView(): string[] {
  const scope = document.querySelector("dialog[open]") ?? document;
  const parts = scope.querySelectorAll(
    ".money > span, .value, td.number, .segments > *, .button, .field > input",
  );
  return [...parts].flatMap((part) => {
    if (!part.checkVisibility()) return [];
    part.scrollIntoView({ block: "center", inline: "nearest" });
    const { left, right, top, bottom, width } = part.getBoundingClientRect();
    const onTop = document.elementFromPoint(right - 3, (top + bottom) / 2);
    const shown = part.matches(":disabled") || part.contains(onTop);
    const scrolls = [...document.querySelectorAll("html, .table")].some((each) => each.scrollLeft > 0);
    const narrow = part.matches("input") && width < 70;
    return left < 0 || right > innerWidth || !shown || scrolls || narrow ? part.outerHTML : [];
  });
}

const DAY = "2020-01-01T00:00:00Z";
const WIDE = Array.from({ length: 40 }, (_, n) => `extra_${n}`).join(",");

test.beforeAll(async ({ server }) => {
  const bad = join(server.folder, "bad.csv");
  writeFileSync(
    bad,
    [`id,time,${WIDE},Amount`, `b1,${DAY},${WIDE},5`, `b2,${DAY},${WIDE},five`, ""].join("\n"),
  );
  expect(await server.run("import", bad)).toBe(1);

  // Fraud is large here, which is all that a model needs to learn.
  const history = Array.from({ length: 3000 }, (_, n) => ({
    ...sent({ card: `c${n % 97}`, merchant: `m${n % 13}`, amount: `${(n % 20 ? 10 : 900) + (n % 7)}` }),
    occurredAt: new Date(Date.now() - 40 * 86_400_000 - n * 1_000_000).toISOString(),
    label: n % 20 ? "LEGITIMATE" : "FRAUD",
  }));
  const file = join(server.folder, "history.jsonl");
  writeFileSync(file, history.map((row) => JSON.stringify(row)).join("\n"));
  expect(await server.run("import", file)).toBe(0);
});

test("a model is trained, tuned, stopped and activated again", async ({ page, open, server }) => {
  await open("/risk/model");
  await page.getByRole("button", { name: "Train a model" }).click();
  await page.getByRole("button", { name: "Train", exact: true }).click();
  const matrix = page.getByRole("table", { name: "Confusion matrix" });
  await expect(matrix).toContainText(/Good0false alarms/, { timeout: 60_000 });
  await page.getByRole("slider").press("Home");
  await expect(matrix).toContainText(/caught0missed.*false alarms0left alone/);
  await expect(page).toHaveURL(/threshold=0/);
  await expect.poll(() => server.ask("{ activeModel { id } }")).toEqual({ activeModel: { id: "1" } });

  await saveLiveRule(server, "scored", 'score > 99.9 and type == "scored"');
  const model = page.getByRole("region", { name: "Model 1" });
  await confirm(model, "Stop scoring");
  await expect.poll(() => server.ask("{ activeModel { id } }")).toEqual({ activeModel: null });
  await open("/rules");
  await expect(page.getByRole("row", { name: /scored/ })).toContainText("Live, but no model is scoring");
  await page.goBack();
  await confirm(model, "Activate");
  await expect(model.getByText("Active", { exact: true })).toBeVisible();
});

test("a backtest of the score says what it left out", async ({ page, open }) => {
  await open("/rules/edit?condition=score>50&last=all");
  await expect(region(page, "Backtest")).toContainText(/no hindsight; [\d,]+ left out/);
  await expect(page.getByRole("list", { name: "Caveats" }).getByRole("listitem").first()).toBeVisible();
});

test("training takes dates, and leaves the live model alone unless told", async ({ page, open, server }) => {
  const [first, last] = [daysAgo(70).slice(0, 10), daysAgo(45).slice(0, 10)];
  await open("/risk/model");
  await page.getByRole("button", { name: "Train a model" }).click();
  await expect(page.getByLabel("Replace model 1")).not.toBeChecked();
  await page.getByLabel("First day").fill(first);
  await page.getByLabel("Last day").fill(last);
  await page.getByRole("button", { name: "Train", exact: true }).click();
  await page.getByRole("link", { name: "model 2", exact: true }).click({ timeout: 60_000 });
  const { activeModel, model } = await server.ask<{
    activeModel: object;
    model: { start: string; end: string };
  }>('{ activeModel { id } model(id: "2") { start end } }');
  expect(activeModel).toEqual({ id: "1" });
  expect([model.start.slice(0, 10), model.end.slice(0, 10)]).toEqual([first, daysAgo(44).slice(0, 10)]);

  await region(page, "Model 2").getByRole("button", { name: "Activate" }).click();
  await expect(page.getByRole("dialog")).toContainText("in place of model 1");
  await server.ask("mutation { deactivateModel { errors { code } } }");
  await page.getByRole("dialog").getByRole("button", { name: "Activate" }).click();
  await expect(errorMessage(page)).toContainText("A colleague has just stopped scoring");
  await server.ask('mutation { activateModel(id: "1") { errors { code } } }');
});

test("a challenger is compared on live traffic, beside the drift", async ({ page, open, server }) => {
  await open("/risk/model?id=2");
  await confirm(region(page, "Model 2"), "Run in shadow");
  await expect(region(page, "Model 2").getByText("Challenger", { exact: true })).toBeVisible();
  // A third of these are large, where a twentieth of the history was.
  const live = Array.from({ length: 600 }, (_, n) => ({ card: `c${n % 97}`, amount: n % 3 ? "12" : "903" }));
  await record(server, ...live.map((each, n) => sent({ ...each, label: n % 30 ? null : "FRAUD" })));
  await open("/risk/live");
  const challenger = region(page, "Challenger");
  await expect(challenger).toContainText("600 transactions that both scored, 20 of them labelled fraud");
  await expect(challenger.getByRole("row", { name: /Model 1/ })).toContainText(/10\.0%100\.0%180\$18,060/);
  await expect(challenger).toContainText("Neither is clearly better");
  const amount = region(page, "Drift").getByRole("row", { name: /^The amount \d/ });
  await expect(amount).toContainText("Major");
  await amount.getByRole("button").click();
  await expect(region(page, "Values")).toContainText(/The amount.*66\.7%/);
});

test("a search leads to a suggested rule, which one click saves in shadow", async ({
  page,
  open,
  server,
}) => {
  await open(`/search?min=500&from=${daysAgo(80)}&to=${daysAgo(39)}`);
  await page.getByRole("link", { name: "More like these" }).click();
  const first = region(page, "Suggestion 1");
  await expect(first.locator("pre")).toHaveText(/^amount >= \d+$/);
  const condition = await first.locator("pre").textContent();
  await first.getByRole("button", { name: "Save in shadow" }).dblclick();
  await expect(first.getByRole("link", { name: /is in shadow/ })).toBeVisible();
  const { rules } = await server.ask<{ rules: { mode: string }[] }>("{ rules { condition mode } }");
  expect(rules.filter(({ mode }) => mode === "SHADOW")).toEqual([{ condition, mode: "SHADOW" }]);
});

test("a saved risk table is read by a rule, which then keeps it", async ({ page, open, server }) => {
  await open("/risk?last=all");
  await page.getByRole("button", { name: "Save for rules" }).click();
  await page.getByRole("button", { name: "Save", exact: true }).click();
  const saved = region(page, "Saved tables");
  await expect(saved.getByRole("row", { name: /risk.by_merchant/ })).toContainText("Merchant14");
  await saveLiveRule(server, "risky", "risk.by_merchant > 50");
  await confirm(saved, "Delete");
  await expect(errorMessage(page)).toContainText('the rule "risky" reads this risk table');
});

test("a risk table doesn't replace one that a colleague has just saved", async ({ page, open, server }) => {
  await open("/risk?last=all");
  await page.getByRole("button", { name: "Save for rules" }).click();
  await page.getByLabel("Name").fill("contested");
  const save = page.getByRole("button", { name: "Save", exact: true });
  await expect(save).toBeEnabled();
  await server.ask('mutation { saveRiskTable(name: "contested", by: BIN) { errors { message } } }');
  await save.click();
  await expect(errorMessage(page)).toContainText("admin has just saved risk.contested");
  await page.getByRole("button", { name: "Replace" }).click();
  const row = region(page, "Saved tables").getByRole("row", { name: /risk.contested/ });
  await expect(row).toContainText("Merchant");
});

test("a phone shows every section without scrolling", async ({ page, open }) => {
  await page.setViewportSize(PHONE);
  await open("/data");
  for (const name of ["Overview", "Risk", "Data"])
    await expect(page.locator(".sidebar nav").getByRole("link", { name })).toBeInViewport({ ratio: 1 });
});

test("an import shows what it rejected and why, and is undone", async ({ page, open, server }) => {
  await open("/data");
  await page.getByRole("link", { name: "bad.csv" }).click();
  await page.getByRole("link", { name: "See the rows" }).click();
  await expect(page.locator("mark")).toHaveText("Amount five");
  await page.getByRole("button", { name: "Show all" }).click();
  await expect(page.getByRole("row", { name: /b2/ })).toContainText("extra_39");
  expect(await downloaded(page, "CSV, for repair")).toMatch(/b2,.*five/);

  await page.goBack();
  await confirm(page, "Undo import");
  await expect(page.getByText("Removed 1 row")).toBeVisible();
  await expect(page.getByRole("row", { name: /bad.csv/ })).toContainText("Undone");
  expect(await server.ask('{ transaction(id: "b1") { id } }')).toEqual({ transaction: null });
});

test("the audit log has imports, and is narrowed by author, action and subject", async ({ page, open }) => {
  await open("/data/audit");
  const rows = page.locator("tbody tr");
  await page.getByRole("combobox", { name: "Who" }).selectOption("command line");
  await expect(rows).toHaveText([/import.*Import 2/, /import.*Import 1/]);
  await page.getByRole("combobox", { name: "Who" }).selectOption("Anyone");
  await page.getByRole("combobox", { name: "Action" }).selectOption("activateModel");
  await page.getByLabel("Subject").fill("2");
  await page.keyboard.press("Enter");
  await expect(page.getByText("No entry matches.")).toBeVisible();
});

test("undoing a file of labels says how many it took back", async ({ page, open, server }) => {
  await record(server, sent({ id: "disputed-1" }), sent({ id: "disputed-2" }));
  const file = join(server.folder, "disputes.csv");
  writeFileSync(file, "id,label\ndisputed-1,FRAUD\ndisputed-2,FRAUD\n");
  expect(await server.run("import", file, "--as", "labels")).toBe(0);
  await open("/data");
  await confirm(page, "Undo import");
  await expect(page.getByText("Took back 2 labels or statuses.", { exact: true })).toBeVisible();
});

test("a link to what is gone says so, and opens nothing else", async ({ page, open, server }) => {
  await server.ask('mutation { saveList(name: "another", items: []) { errors { code } } }');
  const paths = [
    "/rules/lists?id=gone",
    "/rules/edit?id=gone",
    "/data?id=99",
    "/data/rejected?id=99",
    "/risk/model?id=99",
  ];
  for (const path of paths) {
    await open(path);
    await expect(page.getByText(/^There is no /)).toBeVisible();
    await expect(page.getByRole("button", { name: /^(Save|Add|Undo import|Stop scoring)$/ })).toHaveCount(0);
  }
});

test("every page passes axe, light and dark, and fits a phone", async ({ page, open, server }) => {
  test.slow();
  await saveLiveRule(server, "scan", 'type == "scan" and count(by=card, over="1h") > 0');
  await server.ask('mutation { saveList(name: "scan", items: ["a"]) { errors { message } } }');
  const fields = {
    type: "scan",
    account: "scanned",
    card: "4012888888881881",
    merchant: "Scan",
    category: "books",
  };
  await record(
    server,
    sent({ ...fields, id: "flagged" }),
    sent({ ...fields, label: "FRAUD", status: "DECLINED" }),
  );

  await page.goto(server.url);
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
  const findings = await seriousFindings(page, new AxeBuilder({ page }));
  const desktop = page.viewportSize() ?? PHONE;
  for (const path of PAGES) {
    await page.emulateMedia({ colorScheme: "light" });
    await open(path);
    await expect(page.locator(".page .loaded").first()).toBeVisible();
    await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
    await expect(page.getByRole("alert")).toHaveCount(0);
    findings.push(...(await seriousFindings(page, new AxeBuilder({ page }))));
    await page.emulateMedia({ colorScheme: "dark" });
    await expect(page.locator("html")).toHaveAttribute("data-theme", "dark");
    findings.push(...(await seriousFindings(page, new AxeBuilder({ page }).withRules("color-contrast"))));
    await page.setViewportSize(PHONE);
    await expect.poll(() => page.evaluate(outOfView), path).toEqual([]);
    await page.setViewportSize(desktop);
  }
  expect(findings).toEqual([]);
});
