import { expect, test } from "@playwright/test";
import { cardNumbersIn, withoutCardNumbers } from "../src/cards";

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

test("a number that no network would issue is left alone", () => {
  const others = ["20261220001", "12345678901", "4111111111111112", "490154203237518", "1798906827000"];
  for (const text of others) expect(withoutCardNumbers(`invoice ${text}`)).toBe(`invoice ${text}`);
});
