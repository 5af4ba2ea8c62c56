import type { Page } from "@playwright/test";
import {
  createKey,
  errorMessage,
  expect,
  PHONE,
  record,
  region,
  saveLiveRule,
  sent,
  slowDown,
  test,
} from "./fixtures";
import type { Server } from "./server";

// Claiming takes the most urgent case of the whole store, so each test leaves none open.
test.use({ store: "cases" });

test.beforeAll(({ server }) => saveLiveRule(server, "held", "amount > 0"));
test.afterEach(({ server }) => server.ask("mutation { dismissAlerts(where: {}) { dismissedCount } }"));

const queue = (page: Page) => region(page, "Queue").getByRole("listitem");
const shown = (page: Page) => page.getByRole("region", { name: /^Case \d+$/ });
const canJudge = (page: Page) => expect(page.getByRole("button", { name: "Fraud" })).toBeEnabled();

async function labels(server: Server, ...ids: string[]) {
  const fields = ids.map((id, place) => `t${place}: transaction(id: "${id}") { label alert { state } }`);
  type Found = Record<string, { label: string | null; alert: { state: string } }>;
  return Object.values(await server.ask<Found>(`{ ${fields.join(" ")} }`)).map(
    (t) => t.label ?? t.alert.state,
  );
}

test("two analysts work one live queue by keyboard, and never get the same case", async ({
  page,
  open,
  colleague,
  server,
}) => {
  await Promise.all([open("/cases?view=unassigned"), colleague.open("/cases?view=unassigned")]);
  await expect(page.getByText("No case is waiting")).toBeVisible();
  await record(server, ...Array.from({ length: 18 }, (_, n) => sent({ card: `run-${n % 6}` })));
  for (const each of [page, colleague.page]) await expect(queue(each)).toHaveCount(6);

  async function work(page: Page, key: string): Promise<string[]> {
    const cards: string[] = [];
    for (let turn = 0; turn < 3; turn++) {
      await page.keyboard.press("n");
      await expect(page).toHaveURL(/view=mine.*id=|id=.*view=mine/);
      await expect(region(page, "Timeline")).toContainText("took it");
      await canJudge(page);
      cards.push(await shown(page).getByRole("link", { name: /^run-/ }).innerText());
      await page.keyboard.press(key);
      await expect(page.getByText("You have no open case")).toBeVisible();
    }
    return cards;
  }
  const [mine, theirs] = await Promise.all([work(page, "f"), work(colleague.page, "l")]);
  expect(new Set([...mine, ...theirs]).size).toBe(6);

  await page.getByRole("link", { name: "Team" }).click();
  const row = region(page, "By analyst").getByRole("row", { name: colleague.name });
  await expect(row.locator(".number")).toContainText(["0", "0", "3", "0", "3"]);
});

test("a case is found by its number, a verdict goes to the ticked alerts, and one key undoes it with its note", async ({
  page,
  open,
  server,
}) => {
  await record(server, ...["a", "b", "c"].map((id) => sent({ id: `some-${id}`, account: "some" })));
  const { cases } = await server.ask<{ cases: { nodes: { id: string }[] } }>(
    "{ cases(state: OPEN) { nodes { id } } }",
  );
  await open("/cases/team");
  await page.getByPlaceholder("Find anything").fill(`case ${cases.nodes[0]?.id}`);
  await page.keyboard.press("Enter");
  await canJudge(page);
  await page.keyboard.press("m");
  await page.keyboard.type("fine, not lost");
  await page.keyboard.press("Escape");
  await page.getByRole("checkbox", { name: /some-b/ }).press("Space");
  await page.keyboard.press("f");
  await expect(page.getByText("The queue is clear")).toBeVisible();
  expect(await labels(server, "some-a", "some-b", "some-c")).toEqual(["FRAUD", "DISMISSED", "FRAUD"]);

  await page.keyboard.press("u");
  await expect(page.getByLabel("Note")).toHaveValue("fine, not lost");
  expect(await labels(server, "some-a", "some-b", "some-c")).toEqual(["OPEN", "OPEN", "OPEN"]);
});

test("an alert that arrives while the verdict is on its way is not judged", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ id: "seen", card: "slow" }));
  await open("/cases");
  await canJudge(page);
  const release = await slowDown(page, "CloseCase");
  await page.keyboard.press("l");
  await page.keyboard.press("f");
  await record(server, sent({ id: "unseen", card: "slow", amount: "999" }));
  release();
  await expect(page.getByText("is closed as legitimate")).toBeVisible();
  await expect(queue(page)).toHaveText([/999\.00.*1 alert/]);
  expect(await labels(server, "seen", "unseen")).toEqual(["LEGITIMATE", "OPEN"]);
});

test("a colleague's note must be read, and their case taken over, before a verdict", async ({
  page,
  open,
  colleague,
  server,
}) => {
  await record(server, sent({ id: "shared", card: "shared" }));
  await Promise.all([open("/cases"), colleague.open("/cases")]);
  await Promise.all([canJudge(page), canJudge(colleague.page)]);
  await colleague.page.keyboard.press("m");
  await colleague.page.keyboard.type("wait for the call\n");
  await expect(shown(page).getByRole("alert")).toContainText("wait for the call");
  await page.keyboard.press("f");
  await page.keyboard.press("y");
  await canJudge(page);

  await colleague.page.keyboard.press("t");
  await expect(shown(page)).toContainText(`${colleague.name} has this case`);
  await page.keyboard.press("f");
  await page.keyboard.press("t");
  await page.getByRole("dialog").getByLabel("Note").press("Enter");
  await expect(shown(colleague.page)).toContainText("admin has this case");
  expect(await labels(server, "shared")).toEqual(["OPEN"]);
  await canJudge(page);

  await page.keyboard.press("h");
  await page.getByRole("dialog").getByLabel("To").selectOption(colleague.name);
  await page.keyboard.press("Enter");
  await expect(region(colleague.page, "Timeline")).toContainText(`admin handed it to ${colleague.name}`);
  await expect(queue(page)).toContainText([colleague.name]);
});

test("a reviewer lists the device, lets the card past a rule and snoozes, without the mouse", async ({
  page,
  open,
  server,
}) => {
  await server.ask('mutation { saveList(name: "devices", items: []) { errors { code } } }');
  await record(server, sent({ card: "traveller", device: "phone-1", merchant: "Kiosk" }));
  await open("/cases", (await createKey(server, "REVIEWER")).secret);
  await canJudge(page);
  async function choose(letter: string, ready: string, ...keys: string[]) {
    await page.keyboard.press(letter);
    await expect(page.getByRole("dialog")).toContainText(ready);
    for (const key of [...keys, "Enter"]) await page.keyboard.press(key);
    await expect(page.getByRole("dialog")).toBeHidden();
  }
  await choose("b", "devices", "ArrowDown", "Tab", "ArrowDown");
  expect(await server.ask('{ list(name: "devices") { items { nodes { value } } } }')).toEqual({
    list: { items: { nodes: [{ value: "phone-1" }] } },
  });
  await choose("p", "held");
  await expect(shown(page)).toContainText('traveller passes "held"');
  await choose("e", "Urgent", "ArrowUp");
  await expect(queue(page)).toContainText(["High"]);
  await choose("z", "1 hour", "ArrowDown");
  await expect(page.getByText("The queue is clear")).toBeVisible();
  await page.getByRole("button", { name: "Snoozed" }).click();
  await page.getByRole("button", { name: "End now" }).click();
  await expect(region(page, "Timeline")).toContainText("ended the exemption");
  await expect(errorMessage(page)).toBeHidden();
});

test("on a phone, a tap opens a case with its approved sum apart, and another closes it", async ({
  page,
  open,
  server,
}) => {
  await record(
    server,
    sent({ id: "tapped", account: "phone" }),
    sent({ account: "phone", amount: "5000", status: "DECLINED" }),
  );
  await page.setViewportSize(PHONE);
  await open("/cases");
  await queue(page).getByRole("link").click();
  await expect(shown(page)).toContainText(/\$5,010\.00 attempted.*Approved\$10\.00/);
  await expect(page.getByRole("button", { name: "Legitimate" })).toBeInViewport();
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.width);
  await page.getByRole("button", { name: "Legitimate" }).click();
  await expect(page.getByText("The queue is clear")).toBeVisible();
  expect(await labels(server, "tapped")).toEqual(["LEGITIMATE"]);
});

test("a viewer and an anonymous key read cases, and are offered no action", async ({
  page,
  open,
  server,
}) => {
  await record(server, sent({ account: "read-only" }));
  for (const role of ["VIEWER", "ANONYMOUS"]) {
    const { secret } = await createKey(server, role);
    await open("/cases/team", secret);
    await expect(region(page, "By rule")).toContainText("held");
    await page.keyboard.type("gc");
    await expect(region(page, "Timeline")).toContainText("Opened with");
    await expect(page.getByRole("button", { name: /Claim|Fraud|Snooze / })).toHaveCount(0);
    await expect(page.getByRole("alert")).toHaveCount(0);
  }
});
