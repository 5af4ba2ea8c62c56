/** What the API takes for a card number: 11 to 19 digits, spaces and dashes aside. */
const NUMBER = String.raw`\d(?:[ -]*\d){10,18}`;

export function holdsCardNumber(text: string): boolean {
  return new RegExp(NUMBER).test(text);
}

/** Empties each card number in a document, a condition or JSON that holds either. */
export function withoutCardNumbers(source: string): string {
  return source.replace(new RegExp(String.raw`(?<=^|[^\w.-]|\\[nt])${NUMBER}(?!\w)`, "g"), "");
}
