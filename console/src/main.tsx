// The console: the sign-in page until there is a session, and then the shell with its pages.
import { render } from "preact";
import { session } from "./api/session";
import { Shell } from "./shell/shell";
import { isFollowingLink, SignIn } from "./shell/sign-in";
import { useCell } from "./state/cell";

function Console() {
  const { token, ending } = useCell(session);
  if (useCell(isFollowingLink)) {
    return null;
  }
  return token ? <Shell /> : <SignIn ending={ending} />;
}

render(<Console />, document.body);
