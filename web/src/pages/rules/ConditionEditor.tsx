import { type CompletionContext, type CompletionResult, snippetCompletion } from "@codemirror/autocomplete";
import { linter } from "@codemirror/lint";
import { EditorView } from "@codemirror/view";
import { useEffect, useEffectEvent, useLayoutEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { graphql } from "../../api/graphql";
import { request } from "../../api/http";
import { useAnswer } from "../../api/queries";
import { conditionEditing } from "./editor";
import "./ConditionEditor.css";

const LanguageQuery = graphql("query RuleLanguage { ruleLanguage { name kind example description } }");
const CheckQuery = graphql(`
  query CheckCondition($condition: String!) {
    checkCondition(condition: $condition) { start end message }
    conditionWarnings(condition: $condition) { message }
  }
`);

const EXAMPLE = 'count(by=card, over="10m") > 5 and amount < 2';

interface Props {
  value: string;
  /** Shown while it is empty. */
  example?: string;
  readOnly: boolean;
  onChange(condition: string): void;
}

export function ConditionEditor({ value, example = EXAMPLE, readOnly, onChange }: Props) {
  const host = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const [problem, setProblem] = useState<string>();
  const [warning, setWarning] = useState<string>();
  const terms = useAnswer(LanguageQuery, {}).data?.ruleLanguage ?? [];

  const complete = (context: CompletionContext): CompletionResult | null => {
    const word = context.matchBefore(/[a-z_][\w.]*/i);
    const inText = context.state.sliceDoc(0, context.pos).split('"').length % 2 === 0;
    if (inText || !(word || context.explicit)) return null;
    const options = terms.map(({ name, kind, example, description }) => {
      const completion = { label: name, detail: kind.toLowerCase(), info: description };
      return kind === "WINDOW" || kind === "FUNCTION" ? snippetCompletion(example, completion) : completion;
    });
    return { from: word?.from ?? context.pos, options };
  };
  const latest = useEffectEvent(() => ({ value, complete, onChange }));

  useEffect(() => {
    async function check({ state }: EditorView) {
      const condition = state.doc.toString();
      const checked = condition.trim() ? await request(CheckQuery, { condition }) : undefined;
      const problems = checked?.checkCondition ?? [];
      setWarning(checked?.conditionWarnings[0]?.message);
      setProblem(problems[0]?.message);
      // The API counts characters, and the editor UTF-16 units.
      const at = (offset: number) => [...condition].slice(0, offset).join("").length;
      return problems.map(({ start, end, message }) => ({
        from: at(start),
        to: at(end),
        message,
        severity: "error" as const,
      }));
    }
    const view = new EditorView({
      parent: host.current as HTMLDivElement,
      doc: latest().value,
      extensions: [
        conditionEditing((context) => latest().complete(context), readOnly, example),
        linter(check, { delay: 400 }),
        EditorView.updateListener.of(({ docChanged, state }) => {
          const text = state.doc.toString();
          // At once, or a render that lags the typing would put older text back.
          if (docChanged && text !== latest().value) flushSync(() => latest().onChange(text));
        }),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, [readOnly, example]);

  useLayoutEffect(() => {
    const text = editor.current?.state.doc.toString() ?? value;
    if (text !== value) editor.current?.dispatch({ changes: { from: 0, to: text.length, insert: value } });
  }, [value]);

  return (
    <div className="condition">
      <div ref={host} />
      <p role="status" className={problem ? "toned bad" : warning ? "toned warn" : "muted"}>
        {problem ?? warning ?? (!readOnly && "Ctrl-Space lists every field, window and list.")}
      </p>
    </div>
  );
}
