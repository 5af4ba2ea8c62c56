import { useId, useRef, useState } from "react";
import { clearError, showError } from "../messages";
import type { Document } from "./graphql";
import { messageOf, Refusal, request } from "./http";
import { refresh } from "./queries";

/** Every mutation of the console names its payload `result`. */
export interface Payload {
  result: { errors: readonly { message: string }[] };
}

interface Options<Result, Variables> {
  /** For a mutation that takes no version: throws a `Refusal` if what it would change is no longer as it was seen. */
  check?(variables: Variables): Promise<void>;
  /** Called with a payload that has problems. */
  onRefused?(result: Result): void;
}

/** A mutation whose problems are shown to the user, and whose answer refreshes every panel. */
export function useChange<Result extends Payload, Variables>(
  document: Document<Result, Variables>,
  onDone?: (result: Result["result"], variables: Variables) => void,
  { check, onRefused }: Options<NoInfer<Result>["result"], NoInfer<Variables>> = {},
) {
  const underWay = useRef(new Set<string>()).current;
  const topic = useId();
  const [pending, setPending] = useState(false);

  async function run(variables: Variables): Promise<void> {
    // A second press can come before React has drawn the button as disabled.
    const same = JSON.stringify(variables);
    if (underWay.has(same)) return;
    underWay.add(same);
    setPending(true);
    try {
      await check?.(variables);
      const { result } = await request(document, variables);
      if (result.errors.length) {
        onRefused?.(result);
        throw new Refusal(messageOf(result.errors));
      }
      clearError(topic);
      onDone?.(result, variables);
    } catch (error) {
      showError(error, topic);
    }
    underWay.delete(same);
    setPending(underWay.size > 0);
    // After a failure too: a refusal often means a colleague's change, and a lost reply may hide a success.
    refresh();
  }

  return { run, pending };
}
