import type { Page } from "@playwright/test";
import {
  doubleClick,
  errorMessage,
  expect,
  failOnce,
  PHONE,
  record,
  region,
  saveLiveRule,
  sent,
  slowDown,
  test,
} from "./fixtures";
import type { Server } from "./server";

/** Raises alerts under a rule of this name. The queue lists them as NAME-1, NAME-2 and so on. */
async function raise(server: Server, name: string, count: number): Promise<string> {
  await saveLiveRule(server, name, `type == "${name}"`);
  const ids = Array.from({ length: count }, (_, n) => `${name}-${count - n}`);
  await record(server, ...ids.map((id) => sent({ id, merchant: id, type: name })));
  return `/alerts?rule=${name}`;
}

async function standing(server: Server, id: string) {
  const query = "query($id: ID!) { transaction(id: $id) { label alert { state resolvedBy note } } }";
  type Data = { transaction: { label: string | null; alert: object } };
  const { label, alert } = (await server.ask<Data>(query, { id })).transaction;
  return { label, ...alert };
}

const fraud = (page: Page) => page.getByRole("button", { name: /^Fraud/ });
const queue = (page: Page) => region(page, "Queue").getByRole("listitem");
const history = (page: Page) => page.getByRole("list", { name: "Verdicts" }).getByRole("listitem");

/** Presses a key once this transaction is on screen and can be judged. */
async function press(page: Page, id: string, key: string) {
  await expect(region(page, "Transaction")).toContainText(id);
  await expect(fraud(page)).toBeEnabled();
  await page.keyboard.press(key);
}

async function typeNote(page: Page, note: string) {
  await page.getByLabel("Note").fill(note);
  await page.keyboard.press("Enter");
}

test("of two analysts on one alert, neither replaces nor undoes the other's verdict unseen", async ({
  page,
  open,
  server,
  colleague,
}) => {
  const path = await raise(server, "both", 2);
  await colleague.page.setViewportSize(PHONE);
  await Promise.all([open(path), colleague.open(`${path}&id=both-1`)]);
  const release = await slowDown(colleague.page, "LabelTransaction");
  await press(colleague.page, "both-1", "l");
  await typeNote(page, "stolen card");
  await press(page, "both-1", "f");
  await expect(queue(page)).toHaveCount(1);
  release();

  await expect(errorMessage(colleague.page)).toContainText("Your verdict on both-1 was not saved");
  await expect(colleague.page.getByRole("alert")).toContainText("admin marked it as fraud: stolen card");
  await expect(fraud(colleague.page)).toBeDisabled();
  const first = { label: "FRAUD", state: "RESOLVED", resolvedBy: "admin", note: "stolen card" };
  expect(await standing(server, "both-1")).toEqual(first);

  await colleague.page.getByRole("button", { name: "Add my verdict anyway" }).click();
  await press(colleague.page, "both-1", "l");
  await expect(region(colleague.page, "Transaction")).toContainText("both-2");
  await page.keyboard.press("u");
  await expect(errorMessage(page)).toContainText(`not undone. ${colleague.name} has changed it`);
  expect(await standing(server, "both-1")).toMatchObject({
    label: "LEGITIMATE",
    resolvedBy: colleague.name,
    note: null,
  });

  await colleague.page.keyboard.press("u");
  await expect(history(colleague.page)).toHaveText([/Fraudadmin.*stolen card/]);
  expect(await standing(server, "both-1")).toEqual(first);
});

test("the next alert can't be labelled blind if a colleague has just judged it", async ({
  page,
  open,
  server,
}) => {
  await open(await raise(server, "next", 2));
  await expect(queue(page)).toHaveCount(2);
  await slowDown(page, "Alerts");
  await server.ask('mutation { labelTransactions(ids: ["next-2"], label: FRAUD) { errors { code } } }');
  await press(page, "next-1", "l");
  await expect(page.getByRole("alert")).toContainText("marked it as fraud");
  await expect(fraud(page)).toBeDisabled();
});

test("U during a slow save undoes that save, and after a failed one undoes nothing", async ({
  page,
  open,
  server,
}) => {
  await open(await raise(server, "slow", 3));
  await press(page, "slow-1", "f");
  await expect(queue(page)).toHaveCount(2);
  let release = await slowDown(page, "LabelTransaction");
  await press(page, "slow-2", "l");
  await page.keyboard.press("u");
  release();
  await expect(page.getByText("Your verdict was undone")).toBeVisible();
  await expect(queue(page)).toHaveText([/slow-2/, /slow-3/]);

  await failOnce(page, "LabelTransaction");
  release = await slowDown(page, "LabelTransaction");
  await press(page, "slow-2", "f");
  await page.keyboard.press("u");
  release();
  await expect(errorMessage(page)).toContainText("slow-2 was not saved");
  await expect(fraud(page)).toBeEnabled();
  expect(await standing(server, "slow-1")).toMatchObject({ label: "FRAUD" });
  expect(await standing(server, "slow-2")).toMatchObject({ label: null, state: "OPEN" });
});

test("U gives a dismissed alert back its state, its author and its note", async ({ page, open, server }) => {
  const path = await raise(server, "noise", 1);
  await server.ask(
    'mutation { dismissAlerts(where: { rule: ["noise"] }, note: "a bad rule") { dismissedCount } }',
  );
  await open(`${path}&state=DISMISSED`);
  await press(page, "noise-1", "f");
  await expect(queue(page)).toHaveCount(0);
  await page.keyboard.press("u");
  await expect(history(page)).toHaveText([/Dismissedadmin.*a bad rule/]);
  await expect(queue(page)).toHaveCount(1);
});

test("an alert that a colleague reopens returns to whoever labelled it", async ({ page, open, server }) => {
  await open(await raise(server, "reopened", 1));
  await press(page, "reopened-1", "f");
  await expect(page.getByText("The queue is clear")).toBeVisible();
  await server.ask('mutation { labelTransactions(ids: ["reopened-1"], label: null) { errors { code } } }');
  await expect(queue(page)).toHaveCount(1);
  await expect(history(page)).toHaveText([/Fraud/, /Label removed/]);
});

test("a double click labels one alert, and J keeps a typed note", async ({ page, open, server }) => {
  await open(await raise(server, "twice", 3));
  await doubleClick(fraud(page), async () => {
    await expect(region(page, "Transaction")).toContainText("twice-2");
    await expect(fraud(page)).toBeEnabled();
  });
  await typeNote(page, "half a thought");
  await press(page, "twice-2", "j");
  await expect(queue(page)).toHaveText([/twice-2.*Unsaved note/, /twice-3/]);
  await press(page, "twice-3", "k");
  await expect(page.getByLabel("Note")).toHaveValue("half a thought");
  await page.getByRole("button", { name: "Save note" }).click();
  await expect(history(page)).toHaveText([/Noteadmin.*half a thought/]);
  expect(await standing(server, "twice-2")).toMatchObject({ label: null, state: "OPEN" });
});

test("on a phone, a failed label shows its error over the drawer, and a note can be read again", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ id: "unflagged", label: "LEGITIMATE" }));
  await page.setViewportSize(PHONE);
  await open("/search?transaction=unflagged");
  await page.getByLabel("Note").fill("asked the bank");
  await failOnce(page, "LabelTransaction");
  await fraud(page).click();
  // A click lands only on what is on top and not inert.
  await errorMessage(page).getByRole("button", { name: "Close" }).click();
  await page.getByRole("button", { name: "Save note" }).click();
  await expect(page.getByLabel("Note")).toBeEmpty();
  await page.reload();
  await expect(history(page)).toHaveText([/LegitimateThe sender/, /Noteadmin.*asked the bank/]);
  expect(await standing(server, "unflagged")).toEqual({ label: "LEGITIMATE" });
});

test.describe("by touch", () => {
  test.use({ viewport: PHONE, hasTouch: true });

  test("a double tap labels one alert", async ({ page, open, server }) => {
    await open(`${await raise(server, "tapped", 2)}&id=tapped-1`);
    await expect(fraud(page)).toBeEnabled();
    // Both taps are stamped here, so that they are a double tap however slow this machine is.
    const session = await page.context().newCDPSession(page);
    const { x, y } = (await fraud(page).boundingBox()) ?? { x: 0, y: 0 };
    async function tap(timestamp: number) {
      await session.send("Input.dispatchTouchEvent", {
        type: "touchStart",
        touchPoints: [{ x: x + 20, y: y + 20 }],
        timestamp,
      });
      await session.send("Input.dispatchTouchEvent", {
        type: "touchEnd",
        touchPoints: [],
        timestamp: timestamp + 0.05,
      });
    }
    const start = Date.now() / 1000;
    await tap(start);
    await expect(region(page, "Transaction")).toContainText("tapped-2");
    await expect(fraud(page)).toBeEnabled();
    await tap(start + 0.2);
    await page.getByRole("link", { name: "Queue" }).click();
    await expect(queue(page)).toHaveText([/tapped-2/]);
    expect(await standing(server, "tapped-2")).toMatchObject({ label: null });
  });
});
