import { autocompletion, type CompletionSource, closeBrackets } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { bracketMatching, StreamLanguage, syntaxHighlighting } from "@codemirror/language";
import { python } from "@codemirror/legacy-modes/mode/python";
import { EditorState, type Extension } from "@codemirror/state";
import { EditorView, keymap, placeholder } from "@codemirror/view";
import { classHighlighter } from "@lezer/highlight";

/** A condition is a Python expression, so Python's colouring fits. */
export function conditionEditing(complete: CompletionSource, readOnly: boolean, example: string): Extension {
  return [
    StreamLanguage.define(python),
    syntaxHighlighting(classHighlighter),
    autocompletion({ override: [complete], icons: false }),
    closeBrackets(),
    bracketMatching(),
    history(),
    // Mod-Enter is left to the page, which runs the backtest.
    keymap.of([{ key: "Mod-Enter", run: () => true }, ...defaultKeymap, ...historyKeymap]),
    placeholder(example),
    EditorView.lineWrapping,
    EditorView.contentAttributes.of({ "aria-label": "Condition" }),
    EditorState.readOnly.of(readOnly),
  ];
}
