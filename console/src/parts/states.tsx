// What shows in place of data: while it loads, when that fails, and when there is none.
import type { ComponentChildren } from "preact";
import { type Load, refresh } from "../state/load";
import { Button } from "./controls";
import { Icon, type IconName } from "./icon";

export function Problem({ error, children }: { error?: Error; children?: ComponentChildren }) {
  return error ? (
    <div class="callout" data-tone="bad" role="alert">
      <Icon name="alert" />
      <p>{error.message}</p>
      {children}
    </div>
  ) : null;
}

interface EmptyProps {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}

export function Empty({ icon, title, children }: EmptyProps) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Loaded<T>({
  load,
  children,
}: {
  load: Load<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error, isLoading } = load;
  return (
    <>
      <Problem error={error}>
        {data !== undefined && <span class="muted">What follows may be out of date.</span>}
        <Button onClick={refresh}>Try again</Button>
      </Problem>
      {data !== undefined && (
        <div class="loaded" aria-busy={isLoading} inert={isLoading}>
          {children(data)}
        </div>
      )}
      {data === undefined && isLoading && (
        <div class="skeleton" role="status" aria-label="Loading" aria-busy>
          <span />
          <span />
          <span />
        </div>
      )}
    </>
  );
}
