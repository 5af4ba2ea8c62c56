import AxeBuilder from "@axe-core/playwright";
import type { Page } from "@playwright/test";
import { test as base, downloaded, expect, record, region, saveLiveRule, sent } from "./fixtures";
import { Provider } from "./provider";
import { Server } from "./server";

const ROLES = [
  { when: { groups: "queue" }, role: "REVIEWER", where: {} },
  { when: { groups: "customers" }, role: "VIEWER", where: { account: { claim: "account" } } },
  {
    when: { groups: "shops" },
    role: "VIEWER",
    where: { merchant: ["Corner Shop"] },
    reveal: ["LABELS", "SCORES"],
  },
];
const PEOPLE = {
  ana: { email: "ana@bank.example", groups: ["queue"] },
  cy: { email: "cy@home.example", groups: ["customers"], account: "1042" },
  sam: { email: "sam@shop.example", groups: ["shops"] },
  eve: { email: "eve@bank.example", groups: ["payroll"] },
};

const test = base.extend<{ provide(options?: object): Promise<void> }, { provider: Provider }>({
  provider: [
    // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
    async ({}, use) => {
      const provider = new Provider();
      await provider.start();
      await use(provider);
      provider.stop();
    },
    { scope: "worker" },
  ],
  server: [
    async ({ provider }, use) => {
      const server = new Server("sign-in");
      server.settings = {
        SWIPEWATCH_OIDC_ISSUER: provider.url,
        SWIPEWATCH_OIDC_CLIENT_ID: "public",
        SWIPEWATCH_OIDC_ROLES: JSON.stringify(ROLES),
      };
      await server.start();
      await saveLiveRule(server, "large", "amount > 100");
      await use(server);
      await server.remove();
    },
    { scope: "worker", timeout: 120_000 },
  ],
  provide: [
    async ({ provider, server }, use) => {
      const provide = (options = {}) =>
        provider.set({ people: PEOPLE, redirectUri: `${server.url}/signed-in`, ...options });
      await provide();
      await use(provide);
    },
    { auto: true },
  ],
});

const continueButton = (page: Page) => page.getByRole("button", { name: "Continue with 127.0.0.1" });

async function signIn(page: Page, login: string) {
  await continueButton(page).click();
  await page.getByLabel("Login").fill(login);
  await page.keyboard.press("Enter");
}

test("a reviewer signs in to the page that they asked for, labels, and can't edit rules", async ({
  page,
  server,
}) => {
  await record(server, sent({ id: "to-review", amount: "500", merchant: "Jeweller" }));
  await page.goto(`${server.url}/search?transaction=to-review`);
  await expect(continueButton(page)).toBeVisible();
  expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
  await signIn(page, "ana");
  await page
    .getByRole("dialog")
    .getByRole("button", { name: /^Fraud/ })
    .click();
  await expect
    .poll(() => server.ask('{ transaction(id: "to-review") { verdicts { author } } }'))
    .toEqual({ transaction: { verdicts: [{ author: "ana@bank.example" }] } });

  await page.goto(`${server.url}/rules`);
  await expect(page.getByRole("link", { name: /large/ })).toBeVisible();
  await expect(page.getByRole("link", { name: "New rule" })).toHaveCount(0);
});

test("after signing out, the next person is asked who they are", async ({ page, server }) => {
  await page.goto(server.url);
  await signIn(page, "ana");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(continueButton(page)).toBeVisible();
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("swt_");
  await signIn(page, "cy");
  await expect(page.getByText("cy@home.example")).toBeVisible();
});

test("a refusal says why, and another account or a key can be tried", async ({ page, server, provide }) => {
  await page.goto(server.url);
  await continueButton(page).click();
  await page.getByRole("button", { name: "Cancel" }).click();
  await expect(page.getByRole("alert")).toContainText("didn't sign you in");
  await signIn(page, "eve");
  await expect(page.getByRole("alert")).toContainText("eve@bank.example has signed in, but has no role");
  await expect(page).toHaveURL(`${server.url}/`);

  await provide({ down: true });
  await continueButton(page).click();
  await expect(page.getByRole("alert")).toContainText("The identity provider can't be reached");
  await page.getByText("Use an API key").click();
  await page.getByLabel("API key").fill(server.key);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "Overview" })).toBeVisible();
});

test("two tabs outlive their tokens and an outage, until the account is closed", async ({
  page,
  context,
  server,
  provide,
}) => {
  let renewals = 0;
  context.on("response", (response) => {
    if (response.url().endsWith("/auth/renew") && response.ok()) renewals++;
  });
  await provide({ seconds: 4 });
  await page.goto(`${server.url}/alerts`);
  await signIn(page, "ana");
  await expect(page.getByText("ana@bank.example")).toBeVisible();
  const other = await context.newPage();
  await other.goto(`${server.url}/alerts`);
  await expect.poll(() => renewals).toBeGreaterThan(2);

  await provide({ seconds: 4, down: true });
  await expect(page.getByText("Reconnecting")).toBeVisible();
  await record(server, sent({ amount: "900", merchant: "During The Outage" }));
  await provide({ seconds: 4 });
  for (const tab of [page, other]) await expect(tab.getByText("During The Outage").first()).toBeVisible();

  await provide({ people: {} });
  for (const tab of [page, other]) await expect(continueButton(tab)).toBeVisible();
});

test("a session with no refresh token ends, and signing in again returns to GraphiQL", async ({
  page,
  server,
  provide,
}) => {
  await provide({ seconds: 5, refreshTokens: false });
  await page.goto(server.url);
  await signIn(page, "ana");
  await expect(page.getByRole("alert")).toContainText("Your session has ended");
  await provide();
  await page.goto(`${server.url}/graphql`);
  await continueButton(page).click();
  await page.getByRole("button", { name: "Run operation" }).click();
  await expect(page.getByText('"committed"')).toBeVisible();
});

for (const [login, shown] of [
  ["cy", /Corner Shop\s*\S*\s*\$10.00\s*$/],
  ["sam", /Corner Shop.*\$10.00.*77.*Fraud/],
] as const) {
  test(`${login}'s scope gets one page, on which nothing is refused`, async ({ page, server }) => {
    const secrets = { label: "FRAUD", riskScore: 77 };
    await record(
      server,
      sent({ account: "1042", merchant: "Corner Shop", ...secrets }),
      sent({ account: "1043", merchant: "Elsewhere" }),
    );
    const refusals: string[] = [];
    page.on("response", async (response) => {
      const body = response.url().endsWith("/graphql") ? await response.text().catch(() => "") : "";
      if (body.includes('"errors"')) refusals.push(body);
    });
    await page.goto(`${server.url}/rules`);
    await signIn(page, login);
    await expect(region(page, "Transactions").getByRole("row").nth(1)).toHaveText(shown);
    await expect(page.getByText("Elsewhere")).toHaveCount(0);
    const file = await downloaded(page, "CSV");
    expect([file.includes("Corner Shop"), file.includes("Elsewhere")]).toEqual([true, false]);
    expect((await new AxeBuilder({ page }).analyze()).violations).toEqual([]);
    expect(refusals).toEqual([]);
  });
}
