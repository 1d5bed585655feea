// Keys that work on every page, and the dialog that lists them.
import { useEffect } from "preact/hooks";
import { Dialog } from "../parts/dialog";
import { refresh } from "../state/load";
import { addressOf, go } from "../state/route";
import { PAGES } from "./pages";

const TAKES_KEYS = "input:not([type=checkbox]), textarea, select, dialog";

function focus(selector: string) {
  document.querySelector<HTMLElement>(selector)?.focus();
}

export function useShortcuts(showHelp: (isShown: boolean) => void): void {
  useEffect(() => {
    const actions: Partial<Record<string, () => void>> = {
      "/": () => focus("[data-search]"),
      "?": () => showHelp(true),
      j: () => focus("tbody a"),
      r: refresh,
    };
    let previous = "";
    function press(event: KeyboardEvent) {
      const isModified = event.ctrlKey || event.metaKey || event.altKey;
      if (isModified || (event.target as Element).closest(TAKES_KEYS)) {
        return;
      }
      const page = previous === "g" && PAGES.find(({ key }) => key === event.key);
      const action = page ? () => go(addressOf(page.name)) : actions[event.key];
      previous = event.key;
      if (action) {
        event.preventDefault();
        action();
      }
    }
    addEventListener("keydown", press);
    return () => removeEventListener("keydown", press);
  }, [showHelp]);
}

const SHORTCUTS: [keys: string[], meaning: string][] = [
  ...PAGES.map(({ key, title }): [string[], string] => [["g", key], `Go to ${title}`]),
  [["/"], "Search, or edit the query"],
  [["j"], "Jump to the first row"],
  [["↑", "↓"], "Move between rows"],
  [["x"], "Select the row"],
  [["r"], "Refresh"],
  [["Ctrl", "Enter"], "Run, save or send what is being edited"],
  [["Esc"], "Close"],
];

export function ShortcutHelp({ onClose }: { onClose: () => void }) {
  return (
    <Dialog title="Keyboard shortcuts" onClose={onClose}>
      <dl class="body shortcuts">
        {SHORTCUTS.map(([keys, meaning]) => (
          <div key={meaning}>
            <dt>{meaning}</dt>
            <dd class="row">
              {keys.map((key) => (
                <kbd key={key}>{key}</kbd>
              ))}
            </dd>
          </div>
        ))}
      </dl>
    </Dialog>
  );
}
