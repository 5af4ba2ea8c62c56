/**
 * Times the overview of a running server, from a cold browser to the last panel drawn:
 *
 *     SWIPEWATCH_URL=http://127.0.0.1:8000 SWIPEWATCH_KEY=... npm run time-overview
 *
 * Start the server with SWIPEWATCH_CACHE=false to time the database rather than the cache.
 */
import { type Browser, test } from "@playwright/test";

const { SWIPEWATCH_URL = "http://127.0.0.1:8000", SWIPEWATCH_KEY } = process.env;
const RANGES = ["", "last=7d", "last=30d", "last=365d"];
const RUNS = 5;

/** Runs in the page. Notes when each panel first holds its answer, in milliseconds since navigation began. */
function watchPanels(): void {
  const drawn: Record<string, number> = {};
  Object.assign(window, { drawn });
  new MutationObserver(() => {
    for (const panel of document.querySelectorAll("section.panel:has(> .loaded)")) {
      requestAnimationFrame(() => {
        drawn[panel.ariaLabel ?? ""] ??= performance.now();
      });
    }
  }).observe(document, { childList: true, subtree: true });
}

async function timeOnce(browser: Browser, range: string): Promise<Record<string, number>> {
  const page = await browser.newPage();
  await page.addInitScript(watchPanels);
  await page.goto(`${SWIPEWATCH_URL}/?${range}#key=${SWIPEWATCH_KEY}`);
  const handle = await page.waitForFunction(() => {
    const { drawn } = window as unknown as { drawn: Record<string, number> };
    const panels = [...document.querySelectorAll("section.panel")];
    return panels.length > 0 && panels.every(({ ariaLabel }) => `${ariaLabel}` in drawn) && drawn;
  });
  const drawn = await handle.jsonValue();
  await page.close();
  return { ...drawn, "Whole page": Math.max(...Object.values(drawn)) };
}

test("time to draw the overview", async ({ browser }) => {
  test.setTimeout(0);
  const table: Record<string, Record<string, number>> = {};
  for (const range of RANGES) {
    const runs = [];
    for (let run = 0; run < RUNS; run++) runs.push(await timeOnce(browser, range));
    for (const panel of Object.keys(runs[0] ?? {})) {
      const times = runs.map((run) => Math.round(run[panel] ?? 0)).sort((a, b) => a - b);
      table[panel] = { ...table[panel], [range || "default"]: times[RUNS >> 1] ?? 0 };
    }
  }
  console.log(`Milliseconds from navigation to each panel, the median of ${RUNS} cold loads:`);
  console.table(table);
});
