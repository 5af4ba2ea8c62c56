/**
 * Finds card numbers in what a user has typed, so that none is kept in the address or the browser's storage.
 * That can't wait for the server, so this repeats `domain/card_numbers.py`. `e2e/cards.spec.ts` checks that it
 * has the server's ranges, and finds every number that the server finds.
 */

/** The lengths that are issued, and the first four digits that they are issued under. */
const ISSUED: [lengths: number[], prefixes: string][] = [
  [[12, 13, 14, 15], "5018 5020 5038 5893 6304 6759 6761-6763"],
  [[13, 16, 19], "4000-4999"],
  [[14], "3000-3059 3095 3600-3699 3800-3999"],
  [[15], "1800 2131 3400-3499 3700-3799"],
  [[16], "2221-2720 5100-5599 6000-6099 8172-8299 8600 9792 9860"],
  [[16, 19], "6062 9704"],
  [[16, 17, 18, 19], "2200-2204 3000-3059 3095 3528-3589 3600-3699 3800-3999 5000-5099 5600-5899"],
  [[16, 17, 18, 19], "6011 6200-6399 6440-6599 6700-6799 8100-8171"],
];

const SHORTEST = 12;
const SHORTEST_CUT = 14;
const LONGEST = 19;
const GROUP = /\d+/g;
// Any digits parted by spaces and dashes, a card's usual groups parted by other signs, or a number in thousands.
const RUNS = [
  /\d(?:[\s\p{Pd}\p{Cf}\u2212]{0,3}\d){11,}/gu,
  /(?<!\d)\d{4}([^\p{L}\d]{1,6})\d{4,6}(?:\1\d{2,6}(?!\d))+/gu,
  /(?<![\d.,])\d{1,3}([.,'])\d{3}(?:\1\d{3}){3,5}/g,
];
const MONTH = "(?:0[1-9]|1[0-2])";
const YEAR = "(?:20)?(?:1[5-9]|[23]\\d)";
const AT_MOST_EXPIRY = new RegExp(`^(?:${MONTH}${YEAR}|${YEAR}${MONTH})?$`);
/** The rest of an expiry whose month was run on to the number, or of a chip's track data, which has a tag before it. */
const JOINED = /^(\/\d\d|[=Dd]\d{4})/;
const CHIP_TAG = /5A ?0([6-9A])(?=((?: ?[\dF]){12,20}))/gi;
const SCIENTIFIC = /(?<![\d.])(\d)[.,](\d{12,18})E\+?(1[2-8])(?!\d)/gi;
const ESCAPE = /(?:%(?:25)?|\\u00)([0-7][\dA-Fa-f])/g;
const OTHER_DIGIT = /(?![0-9])\p{Nd}/gu;

/** Whether a network issues numbers of this length under these first digits. */
export function isIssued(firstFour: string, length: number): boolean {
  const isIn = (range: string) => range.slice(0, 4) <= firstFour && firstFour <= range.slice(-4);
  return ISSUED.some(([lengths, prefixes]) => lengths.includes(length) && prefixes.split(" ").some(isIn));
}

function passesLuhn(digits: string): boolean {
  const weighted = [...digits].reverse().map((digit, place) => Number(digit) * (place % 2 ? 2 : 1));
  return weighted.reduce((sum, value) => sum + (value > 9 ? value - 9 : value), 0) % 10 === 0;
}

function isCardNumber(digits: string): boolean {
  return isIssued(digits.slice(0, 4), digits.length) && passesLuhn(digits);
}

/** Unicode gives each script's digits ten places in a row, from zero. */
function asciiDigit(digit: string): string {
  const code = digit.codePointAt(0) ?? 0;
  let first = code;
  while (/\p{Nd}/u.test(String.fromCodePoint(first - 1))) first--;
  return String((code - first) % 10).padStart(digit.length);
}

/** The text as it is written, and with its escapes read. Each character keeps its place in both. */
function readingsOf(text: string): Set<string> {
  const written = text.replace(OTHER_DIGIT, asciiDigit);
  const unescaped = written.replace(ESCAPE, (whole, code: string) =>
    String.fromCharCode(Number.parseInt(code, 16)).padStart(whole.length),
  );
  return new Set([written, unescaped]);
}

interface Found {
  start: number;
  end: number;
  digits: string;
}

const LENGTHS = Array.from({ length: LONGEST - SHORTEST + 1 }, (_, more) => SHORTEST + more);

/** A number may stand beside other digits, such as its expiry, so each stretch of whole groups is tried. */
function* inRun(text: string, run: RegExpExecArray): Generator<Found> {
  const groups = [...run[0].matchAll(GROUP)];
  const end = run.index + run[0].length;
  if (JOINED.test(text.slice(end, end + 5))) {
    const all = groups.join("").slice(0, text[end] === "/" ? -2 : undefined);
    for (const length of LENGTHS) yield { start: run.index, end, digits: all.slice(-length) };
  }
  for (const [place, first] of groups.entries()) {
    const start = run.index + first.index;
    let digits = "";
    for (const last of groups.slice(place, place + LONGEST)) {
      digits += last[0];
      if (digits.length > LONGEST) break;
      yield { start, end: run.index + last.index + last[0].length, digits };
    }
    // One group may hold zeros before the number, and an expiry after it.
    const unpadded = first[0].replace(/^0+/, "");
    for (const length of LENGTHS) {
      if (length < SHORTEST_CUT || length > unpadded.length || unpadded.startsWith("1")) continue;
      if (!AT_MOST_EXPIRY.test(unpadded.slice(length))) continue;
      yield { start, end: start + first[0].length, digits: unpadded.slice(0, length) };
    }
  }
}

/** Each stretch of digits that is written as a card number may be. */
function* candidates(text: string): Generator<Found> {
  for (const pattern of RUNS) for (const run of text.matchAll(pattern)) yield* inRun(text, run);
  for (const { 0: tag, 1: bytes = "", 2: value = "", index } of text.matchAll(CHIP_TAG)) {
    const padded = value.replaceAll(" ", "").slice(0, 2 * Number.parseInt(bytes, 16));
    yield { start: index, end: index + tag.length + value.length, digits: padded.replace(/F+$/i, "") };
  }
  for (const { 0: whole, 1: first, 2: rest, 3: exponent, index } of text.matchAll(SCIENTIFIC)) {
    const digits = `${first}${rest}`.padEnd(Number(exponent) + 1, "0");
    yield { start: index, end: index + whole.length, digits };
  }
}

function findCardNumbers(text: string): Found[] {
  const found = [...readingsOf(text)].flatMap((reading) => [...candidates(reading)]);
  return found.filter(({ digits }) => isCardNumber(digits)).sort((one, other) => one.start - other.start);
}

/** The digits of each card number in the text. */
export function cardNumbersIn(text: string): string[] {
  return [...new Set(findCardNumbers(text).map(({ digits }) => digits))];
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
