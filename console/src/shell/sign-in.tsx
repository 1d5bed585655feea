// Signing in, by a link or with the operator key.
import { useState } from "preact/hooks";
import { Refusal, signIn, UNAUTHORIZED } from "../api/client";
import { endSession, session } from "../api/session";
import { Button, Field, Form, type FormValues } from "../parts/controls";
import { Problem } from "../parts/states";
import { Cell } from "../state/cell";
import { asError } from "../state/load";
import { addressOf, replace } from "../state/route";

export const isFollowingLink = new Cell(false);

function tokenIn(link: string): string | undefined {
  const [, fragment] = link.split("#");
  return new URLSearchParams(fragment).get("sign-in") ?? undefined;
}

async function followLink() {
  const token = tokenIn(location.href);
  if (token === undefined) {
    return;
  }
  isFollowingLink.set(true);
  replace(addressOf("overview"));
  try {
    await signIn(token);
  } catch (cause) {
    // An old link is no reason to end a session that is still good.
    if (!session.value.token) {
      endSession(asError(cause).message);
    }
  }
  isFollowingLink.set(false);
}

addEventListener("hashchange", () => void followLink());
void followLink();

async function signInWith(pasted: string) {
  const token = tokenIn(pasted);
  const wrongKey = new Error("That is not this server's operator key.");
  if (!/^[!-~]+$/.test(pasted)) {
    throw wrongKey;
  }
  await signIn(token ?? pasted).catch((cause: unknown) => {
    throw !token && cause instanceof Refusal && cause.status === UNAUTHORIZED ? wrongKey : cause;
  });
}

export function SignIn({ ending }: { ending?: string }) {
  const [error, setError] = useState<Error>();
  function submit({ key = "" }: FormValues) {
    signInWith(key.trim()).catch((cause: unknown) => setError(asError(cause)));
  }
  return (
    <main class="sign-in">
      <Form class="card body" onSubmit={submit}>
        <img src="console/icon.svg" alt="" width={40} height={40} />
        <h1>Sign in to Holdfast</h1>
        <Problem error={error ?? (ending ? new Error(ending) : undefined)} />
        <Field label="Operator key">
          <input name="key" type="password" required ref={focusOnArrival} />
        </Field>
        <Button tone="primary">Sign in</Button>
        <p class="muted">
          The key is <code>HOLDFAST_KEY</code> in what <code>holdfast env</code> prints. Or run{" "}
          <code>holdfast console</code> for a link that signs you in.
        </p>
      </Form>
    </main>
  );
}

function focusOnArrival(input: HTMLInputElement | null) {
  input?.focus();
}
