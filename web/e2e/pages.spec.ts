import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { confirm, downloaded, expect, record, saveLiveRule, sent, test } from "./fixtures";

// The imports and the model here are known by their ids.
test.use({ store: "history" });

const PAGES = [
  "/",
  "/alerts",
  "/search?status=APPROVED&transaction=flagged",
  "/search?status=APPROVED",
  "/account?id=scanned",
  "/bin?id=401288",
  "/rules",
  "/rules/edit?id=scan&condition=amount>5",
  "/rules/lists",
  "/risk?unit=CARD",
  "/risk/model",
  "/data",
  "/data/rejected?id=1",
  "/data/keys",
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

test.beforeAll(async ({ server }) => {
  const bad = join(server.folder, "bad.csv");
  writeFileSync(bad, "id,time,amount\nb1,2020-01-01T00:00:00Z,5\nb2,2020-01-01T00:00:00Z,five\n");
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
  const matrix = page.getByRole("table", { name: "Confusion matrix" });
  await expect(matrix).toContainText(/Good0false alarms/, { timeout: 60_000 });
  await page.getByRole("slider").press("Home");
  await expect(matrix).toContainText(/caught0missed.*false alarms0left alone/);
  await expect(page).toHaveURL(/threshold=0/);
  await expect.poll(() => server.ask("{ activeModel { id } }")).toEqual({ activeModel: { id: "1" } });

  const model = page.getByRole("region", { name: "Model 1" });
  await confirm(model, "Stop scoring");
  await expect.poll(() => server.ask("{ activeModel { id } }")).toEqual({ activeModel: null });
  await model.getByRole("button", { name: "Activate" }).click();
  await expect(model.getByText("Active", { exact: true })).toBeVisible();
});

test("an import shows what it rejected and why, and is undone", async ({ page, open, server }) => {
  await open("/data");
  await page.getByRole("link", { name: "bad.csv" }).click();
  await page.getByRole("link", { name: "See the rows" }).click();
  await expect(page.getByRole("row", { name: /b2/ })).toContainText("five");
  expect(await downloaded(page, "CSV, for repair")).toMatch(/b2,.*five/);

  await page.goBack();
  await confirm(page, "Undo import");
  await expect(page.getByText("Removed 1 row")).toBeVisible();
  await expect(page.getByRole("row", { name: /bad.csv/ })).toContainText("Undone");
  expect(await server.ask('{ transaction(id: "b1") { id } }')).toEqual({ transaction: null });
});

test("axe finds nothing serious on any page, light or dark", async ({ page, open, server }) => {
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
  }
  expect(findings).toEqual([]);
});
