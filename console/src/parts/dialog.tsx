// Dialogs. The browser's own keeps the focus inside, and closes on Escape.
import type { ComponentChildren } from "preact";
import { useEffect, useId, useLayoutEffect, useRef } from "preact/hooks";
import { useAction } from "../state/action";
import { Cell, useCell } from "../state/cell";
import { Button, Form, type FormValues } from "./controls";
import { Problem } from "./states";

interface DialogProps {
  title: string;
  /** A drawer fills the right of the window. */
  look?: "drawer";
  /** Closing it then has to be confirmed. */
  hasEdits?: boolean;
  onClose: () => void;
  children: ComponentChildren;
}

interface Question {
  title: string;
  text: string;
  /** The button that agrees. */
  verb: string;
  isDestructive?: boolean;
  fields?: ComponentChildren;
  /** The dialog stays until this has succeeded, and shows why if it does not. */
  change?: (values: FormValues) => Promise<string>;
  onDone?: () => void;
}

const question = new Cell<Question | undefined>(undefined);

export function confirm(asked: Question): void {
  question.set(asked);
}

function useModal() {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    const opener = document.activeElement as HTMLElement | null;
    dialog?.showModal();
    return () => {
      dialog?.close();
      opener?.focus();
    };
  }, []);
  return ref;
}

function useWarningOnLeaving(hasEdits?: boolean) {
  useEffect(() => {
    const warn = (event: Event) => hasEdits && event.preventDefault();
    addEventListener("beforeunload", warn);
    return () => removeEventListener("beforeunload", warn);
  }, [hasEdits]);
}

export function Dialog({ title, look, hasEdits, onClose, children }: DialogProps) {
  const ref = useModal();
  const id = useId();
  useWarningOnLeaving(hasEdits);
  function close() {
    if (hasEdits) {
      const text = "They have not been saved.";
      confirm({
        title: "Discard your edits?",
        text,
        verb: "Discard",
        isDestructive: true,
        onDone: onClose,
      });
    } else {
      onClose();
    }
  }
  // A second Escape in a row would close it whatever became of the cancel event.
  function closeOnEscape(event: KeyboardEvent) {
    if (event.key === "Escape") {
      event.preventDefault();
      close();
    }
  }
  return (
    <dialog
      ref={ref}
      class={look ?? "modal"}
      aria-labelledby={id}
      onKeyDown={closeOnEscape}
      onCancel={(event) => {
        event.preventDefault();
        close();
      }}
      onMouseDown={(event) => event.target === event.currentTarget && close()}
    >
      <div class="sheet">
        <header class="bar">
          <h2 id={id}>{title}</h2>
          <Button icon="close" tone="quiet" isIconOnly onClick={close}>
            Close
          </Button>
        </header>
        {children}
      </div>
    </dialog>
  );
}

function Confirmation({ title, text, verb, isDestructive, fields, change, onDone }: Question) {
  const action = useAction();
  const close = () => question.set(undefined);
  function finish() {
    close();
    onDone?.();
  }
  return (
    <Dialog title={title} onClose={close}>
      <Form
        class="contents"
        onSubmit={(values) => (change ? action.start(() => change(values), finish) : finish())}
      >
        <div class="body">
          <p>{text}</p>
          {fields}
          <Problem error={action.error} />
        </div>
        <footer class="bar">
          <Button onClick={close} autofocus={!fields}>
            Cancel
          </Button>
          <Button tone={isDestructive ? "danger" : "primary"} isBusy={action.isBusy}>
            {verb}
          </Button>
        </footer>
      </Form>
    </Dialog>
  );
}

/** Shows what `confirm` asks. */
export function Confirmations() {
  const asked = useCell(question);
  return asked ? <Confirmation key={asked} {...asked} /> : null;
}
