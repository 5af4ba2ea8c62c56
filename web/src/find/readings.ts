/** What a user may mean by the text in a search box, as parameters of the search page. */

export interface Reading {
  bin?: string;
  last4?: string;
  min?: string;
  max?: string;
  text?: string;
  email?: string;
  ip?: string;
  device?: string;
}

// As we print a card, and as statements do: 411111 •••• 1111, 4111 11** **** 1111, xxxx-1111, *1111.
// A masked value in a note or an attribute is followed by a hash, as in " ~abcdefghjkmnpqrs".
const MASKED =
  /(?<!\S)(\d{4}[ -]?\d{0,4})?[ -]?(?:(?:[*•●·xX.][ -]?){2,}|[*•…] ?)(\d{1,4})(?: ~[a-z]+)?(?!\S)/u;
const EMAIL = /^[^\s@]+@[^\s@]+\.\w+$/;
const IPV4 = /^((25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(25[0-5]|2[0-4]\d|1?\d?\d)(\/\d\d?)?$/;
const IPV6 = /^(([\da-f]{1,4}:){7}[\da-f]{1,4}|[\da-f:]*::[\da-f:]*)(\/\d{1,3})?$/i;
// A device's id has no one shape, so any long word of letters and digits may be one.
const DEVICE = /^(?=.*\d)(?=.*[a-z])\S{6,}$/i;
const CURRENCY_SIGN = /\p{Sc}/gu;

/** "1,234.50", "1.234,50" and "77" as decimals. */
function amountOf(word: string): string | undefined {
  const bare = word.replace(CURRENCY_SIGN, "");
  if (/^-?\d{1,3}(,\d{3})+(\.\d{1,4})?$/.test(bare)) return bare.replaceAll(",", "");
  if (/^-?(\d{1,3}(\.\d{3})+|\d{1,12}),\d\d?$/.test(bare)) return bare.replaceAll(".", "").replace(",", ".");
  return /^-?\d{1,12}(\.\d{1,4})?$/.test(bare) ? bare : undefined;
}

/** Takes each number for a part of a card or for an amount, by its shape. */
function byShape(text: string): Reading {
  const [masked = "", head, tail] = MASKED.exec(text) ?? [];
  const reading: Reading = { bin: head?.replace(/\D/g, "").slice(0, 6), last4: tail };
  const words = [];
  for (const word of text.replace(masked, " ").split(/\s+/)) {
    const amount = amountOf(word);
    if (!reading.last4 && /^\d{4}$/.test(word)) reading.last4 = word;
    else if (!reading.bin && /^(\d{6}|\d{8})$/.test(word)) reading.bin = word;
    else if (!reading.min && amount) reading.min = reading.max = amount;
    else if (word.replace(CURRENCY_SIGN, "")) words.push(word);
  }
  return { ...reading, text: words.join(" ") || undefined };
}

/** Whether it names an email, an IP address or a device. */
export function isTrace({ email, ip, device }: Reading): boolean {
  return !!(email ?? ip ?? device);
}

export function isWordsAlone(reading: Reading): boolean {
  return !(reading.bin ?? reading.last4 ?? reading.min) && !isTrace(reading);
}

/** The likeliest first. "1111" is a card's last digits, or else an amount, or else a word. */
export function readingsOf(text: string): Reading[] {
  const shaped = byShape(text);
  if (EMAIL.test(text)) return [{ email: text }, { text }];
  if (IPV4.test(text) || IPV6.test(text)) return [{ ip: text }, { text }];
  if (isWordsAlone(shaped)) return DEVICE.test(text) ? [{ text }, { device: text }] : [{ text }];
  if (MASKED.test(text)) return [shaped];
  const asAmount = !shaped.min && /^\d+$/.test(text) ? [{ min: text, max: text }] : [];
  return [shaped, ...asAmount, { text }];
}

export function describe({ bin, last4, min, text, email, ip, device }: Reading): string {
  if (email ?? ip ?? device)
    return `All transactions from ${device ? `the device ${device}` : (email ?? ip)}`;
  const card = [bin && `beginning ${bin}`, last4 && `ending ${last4}`].filter(Boolean).join(" and ");
  const parts = [min && `of ${min}`, card && `on cards ${card}`, text && `with the words "${text}"`];
  return `All transactions ${parts.filter(Boolean).join(" ")}`;
}
