/**
 * Finds card numbers in what a user has typed, so that none is kept in the address or the browser's storage.
 * As on the server, a card number has a network's prefix, a length that it issues and a valid Luhn digit.
 */

const ISSUED = [
  /^4(\d{12}|\d{15}|\d{18})$/, // Visa
  /^(?=5[1-5]|22[2-9]|2[3-6]|27[0-2]|8[12]|8600|9792|9860)\d{16}$/, // Mastercard, RuPay and national networks
  /^(?=3[47]|1800|2131)\d{15}$/, // American Express, and JCB's older cards
  /^(?=30[0-59]|3[689])\d{14}$/, // Diners Club
  /^(?=220[0-4]|30[0-59]|3[5689]|5[06-8]|6[0-57]|81|9704)\d{16,19}$/, // Mir, JCB, Discover, UnionPay and others
  /^(?=5018|5020|5038|5893|6304|6759|676[1-3])\d{12,19}$/, // Maestro
];

const SHORTEST = 12;
const LONGEST = 19;
const DIGIT = "[0-9０-９]";
const SEPARATOR = String.raw`[\s\p{Pd}\p{Cf}\u2212]{0,3}`;
// A card's usual groups parted by a sign, or any digits parted by spaces and dashes.
const RUN = new RegExp(
  `${DIGIT}{4}([./_+])${DIGIT}{4,6}(?:\\1${DIGIT}{3,5}){1,3}|${DIGIT}(?:${SEPARATOR}${DIGIT}){${SHORTEST - 1},}`,
  "gu",
);
const GROUP = new RegExp(`${DIGIT}+`, "g");

function passesLuhn(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, place) => Number(digit) * (place % 2 ? 2 : 1));
  return weighted.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}

function isCardNumber(digits: string): boolean {
  return ISSUED.some((pattern) => pattern.test(digits)) && passesLuhn(digits);
}

interface Found {
  start: number;
  end: number;
  digits: string;
}

/** The rest of an expiry whose month was run on to the number, or of a chip's track data, which has a tag before it. */
const JOINED = /^(\/\d\d|[=Dd]\d{4})/;

function* joinedNumber(text: string, start: number, end: number): Generator<Found> {
  const all = text.slice(start, end).normalize("NFKC").replace(/\D/g, "");
  const beforeExpiry = text[end] === "/" ? all.slice(0, -2) : all;
  for (let length = SHORTEST; length <= Math.min(LONGEST, beforeExpiry.length); length++) {
    const digits = beforeExpiry.slice(-length);
    if (isCardNumber(digits)) yield { start, end, digits };
  }
}

/** A number may stand beside other digits, such as its expiry, so each stretch of whole groups is tried. */
function* findCardNumbers(text: string): Generator<Found> {
  for (const run of text.matchAll(RUN)) {
    const groups = [...run[0].matchAll(GROUP)];
    const end = run.index + run[0].length;
    if (JOINED.test(text.slice(end, end + 5))) yield* joinedNumber(text, run.index, end);
    for (const [place, first] of groups.entries()) {
      let digits = "";
      for (const last of groups.slice(place, place + LONGEST)) {
        digits += last[0].normalize("NFKC");
        if (digits.length > LONGEST) break;
        if (!isCardNumber(digits)) continue;
        yield { start: run.index + first.index, end: run.index + last.index + last[0].length, digits };
      }
    }
  }
}

/** The digits of each card number in the text. */
export function cardNumbersIn(text: string): string[] {
  return Array.from(findCardNumbers(text), ({ digits }) => digits);
}

export function holdsCardNumber(text: string): boolean {
  return cardNumbersIn(text).length > 0;
}

export function withoutCardNumbers(text: string): string {
  let kept = "";
  let position = 0;
  for (const { start, end } of findCardNumbers(text)) {
    kept += text.slice(position, Math.max(position, start));
    position = Math.max(position, end);
  }
  return kept + text.slice(position);
}

/** A copy of a JSON value, with no card number in any of its texts. */
export function scrubbed<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value), (_, part) =>
    typeof part === "string" ? withoutCardNumbers(part) : part,
  );
}
