// Buttons and fields.
import type { ComponentChildren, TargetedEvent } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { addressWith, replace, useRoute } from "../state/route";
import { Icon, type IconName } from "./icon";

const TYPING_PAUSE_MS = 200;
const COPIED_MS = 1500;

interface ButtonProps {
  children: string;
  icon?: IconName;
  tone?: "primary" | "danger" | "quiet";
  /** Without it, the button submits its form. */
  onClick?: () => void;
  /** The words are then only its name and its tooltip. */
  isIconOnly?: boolean;
  isBusy?: boolean;
  disabled?: boolean;
  autofocus?: boolean;
}

export function Button({ children, icon, tone, isIconOnly, isBusy, ...rest }: ButtonProps) {
  return (
    <button
      type={rest.onClick ? "button" : "submit"}
      class={isIconOnly ? "button square" : "button"}
      data-tone={tone}
      aria-busy={isBusy}
      aria-label={isIconOnly ? children : undefined}
      title={isIconOnly ? children : undefined}
      {...rest}
    >
      {icon && <Icon name={icon} />}
      {!isIconOnly && children}
    </button>
  );
}

/** Browsers have no clipboard for a page that is plain and not on loopback. */
export function CopyButton({ text }: { text: string }) {
  const [isCopied, setCopied] = useState(false);
  async function copy() {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), COPIED_MS);
  }
  return isSecureContext ? (
    <Button icon={isCopied ? "check" : "copy"} tone="quiet" onClick={() => void copy()}>
      {isCopied ? "Copied" : "Copy"}
    </Button>
  ) : null;
}

export function Field({ label, children }: { label: string; children: ComponentChildren }) {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export type FormValues = Partial<Record<string, string>>;

interface FormProps {
  class?: string;
  /** Gets the named fields that are not empty. */
  onSubmit: (values: FormValues) => void;
  children: ComponentChildren;
}

export function Form({ onSubmit, ...rest }: FormProps) {
  function submit(event: TargetedEvent<HTMLFormElement>) {
    event.preventDefault();
    const filled = [...new FormData(event.currentTarget)].filter(([, value]) => value !== "");
    onSubmit(Object.fromEntries(filled) as FormValues);
  }
  return <form onSubmit={submit} autocomplete="off" {...rest} />;
}

/** Keeps the address's parameter `search`, and goes back to the first page when that changes. */
export function SearchBox({ label }: { label: string }) {
  const { search = "" } = useRoute().parameters;
  const [typed, setTyped] = useState<string>();
  const pause = useRef<number | undefined>(undefined);
  useEffect(() => () => clearTimeout(pause.current), []);
  function type(text: string) {
    setTyped(text);
    clearTimeout(pause.current);
    pause.current = setTimeout(() => {
      replace(addressWith({ search: text || undefined, from: undefined }));
      setTyped(undefined);
    }, TYPING_PAUSE_MS);
  }
  return (
    <div class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={typed ?? search}
        onInput={(event) => type(event.currentTarget.value)}
        data-search
      />
      <kbd aria-hidden="true">/</kbd>
    </div>
  );
}

export interface Choice {
  label: string;
  address: string;
  isCurrent: boolean;
}

export function Tabs({ label, choices }: { label: string; choices: Choice[] }) {
  return (
    <nav class="tabs" aria-label={label}>
      {choices.map((choice) => (
        <a key={choice.label} href={choice.address} aria-current={choice.isCurrent}>
          {choice.label}
        </a>
      ))}
    </nav>
  );
}
