import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "@playwright/test";
import { cardNumbersIn, isIssued, withoutCardNumbers } from "../src/cards";

const VISA = "4111111111111111";

test("a card number is found however it is wrapped", () => {
  const wrapped = [
    `Visa ${VISA} 12/27`,
    `${VISA}12/27`,
    `%B${VISA}^DOE/JO`,
    `5711${VISA}D2712101`,
    `${VISA}FFF`,
    `${VISA}.0`,
    "4111\u00a01111\u00a01111\u00a01111",
    "4111.1111.1111.1111",
    "order 77 4111-1111-1111-1111",
    "４１１１１１１１１１１１１１１１",
  ];
  for (const text of wrapped) {
    expect(cardNumbersIn(text), text).toContain(VISA);
    expect(withoutCardNumbers(text), text).not.toMatch(/[1１]{4}/);
  }
});

test("the console has the server's ranges, and finds every number that the server finds", () => {
  const cwd = join(import.meta.dirname, "../..");
  const printed = execFileSync(".venv/bin/python", ["-m", "tests.card_samples"], { cwd, maxBuffer: 1e8 });
  const server: { lengths: Record<string, number[]>; found: Record<string, string[]> } = JSON.parse(
    `${printed}`,
  );

  const lengths = Array.from({ length: 25 }, (_, length) => length);
  const own = Object.keys(server.lengths).map((prefix) => [
    prefix,
    lengths.filter((n) => isIssued(prefix, n)),
  ]);
  expect(Object.fromEntries(own)).toEqual(server.lengths);

  const missed = Object.entries(server.found).filter(([text, numbers]) => {
    const found = cardNumbersIn(text);
    return (
      numbers.some((number) => !found.includes(number)) || cardNumbersIn(withoutCardNumbers(text)).length
    );
  });
  expect(missed.slice(0, 20)).toEqual([]);
});

test("a number that no network would issue is left alone", () => {
  const others = ["20261220001", "12345678901", "4111111111111112", "490154203237518", "1798906827000"];
  for (const text of others) expect(withoutCardNumbers(`invoice ${text}`)).toBe(`invoice ${text}`);
});
