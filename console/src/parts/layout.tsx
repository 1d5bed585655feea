// What pages are laid out with.
import type { ComponentChildren } from "preact";
import { useEffect, useId } from "preact/hooks";
import { moment, NOTHING } from "../text/format";

interface HeadingProps {
  title: string;
  about?: ComponentChildren;
  /** The page above this one. */
  parent?: { title: string; address: string };
  /** Its buttons. */
  children?: ComponentChildren;
}

export function Heading({ title, about, parent, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Holdfast`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        <div class="trail">
          {parent && <a href={parent.address}>{parent.title}</a>}
          <h1>{title}</h1>
        </div>
        {about && <p class="muted row">{about}</p>}
      </div>
      <div class="row">{children}</div>
    </header>
  );
}

interface CardProps {
  title: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}

export function Card({ title, tools, children }: CardProps) {
  const id = useId();
  return (
    <section class="card" aria-labelledby={id}>
      <header class="bar">
        <h2 id={id}>{title}</h2>
        <div class="row">{tools}</div>
      </header>
      {children}
    </section>
  );
}

export type Tone = "good" | "warning" | "bad" | "accent";

export function Badge({ tone, children }: { tone?: Tone; children: ComponentChildren }) {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}

export function Time({ iso }: { iso?: string }) {
  return iso ? (
    <time dateTime={iso} title={iso}>
      {moment(new Date(iso))}
    </time>
  ) : (
    <>{NOTHING}</>
  );
}

/** Names and values. Those whose value is undefined are left out. */
export function Facts({
  of,
  class: look = "facts",
}: {
  of: Record<string, ComponentChildren>;
  class?: "facts" | "figures";
}) {
  return (
    <dl class={look}>
      {Object.entries(of)
        .filter(([, value]) => value !== undefined)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

/** `share` is from 0 to 1. */
export function Meter({ share }: { share: number }) {
  return (
    <span class="meter" aria-hidden="true">
      <span style={{ width: `${share * 100}%` }} />
    </span>
  );
}
