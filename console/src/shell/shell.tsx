// What surrounds every page: the menu, the region's health, notices and confirmations.
import { useEffect, useErrorBoundary, useRef, useState } from "preact/hooks";
import { fetchHealth, fetchOverview } from "../api/monitor";
import { endSession } from "../api/session";
import { HealthContext, summaryOf } from "../pages/health";
import { Button } from "../parts/controls";
import { Confirmations } from "../parts/dialog";
import { Icon } from "../parts/icon";
import { Badge } from "../parts/layout";
import { Empty, Problem } from "../parts/states";
import { notices } from "../state/action";
import { useCell } from "../state/cell";
import { asError, LIVE, useLoad } from "../state/load";
import { addressOf, useRoute } from "../state/route";
import { switchTheme, theme } from "../state/theme";
import { PAGES } from "./pages";
import { ShortcutHelp, useShortcuts } from "./shortcuts";

function CurrentPage({ name }: { name: string }) {
  const [failure, reset] = useErrorBoundary() as [unknown, () => void];
  const page = PAGES.find((each) => each.name === name);
  if (failure) {
    return (
      <Problem error={asError(failure)}>
        <Button onClick={reset}>Try again</Button>
      </Problem>
    );
  }
  return page ? <page.View /> : <Empty icon="search" title="There is no such page" />;
}

function Notices() {
  return (
    <div class="notices" role="status">
      {useCell(notices).map((notice) => (
        <p key={notice}>
          <Icon name="check" />
          {notice.text}
        </p>
      ))}
    </div>
  );
}

function Tools({ onHelp }: { onHelp: () => void }) {
  const isDark = useCell(theme) === "dark";
  return (
    <div class="tools">
      <Button icon={isDark ? "sun" : "moon"} tone="quiet" isIconOnly onClick={switchTheme}>
        {isDark ? "Use the light theme" : "Use the dark theme"}
      </Button>
      <Button icon="keyboard" tone="quiet" isIconOnly onClick={onHelp}>
        Keyboard shortcuts
      </Button>
      <Button icon="sign-out" tone="quiet" isIconOnly onClick={() => endSession()}>
        Sign out
      </Button>
      <a href="console/licences.txt" target="_blank">
        Licences
      </a>
    </div>
  );
}

export function Shell() {
  const { page, parameters } = useRoute();
  const health = useLoad(fetchHealth, {}, LIVE);
  const { data: overview } = useLoad(fetchOverview, {});
  const [showsHelp, showHelp] = useState(false);
  const main = useRef<HTMLElement>(null);
  const { word, tone } = summaryOf(health);
  useShortcuts(showHelp);
  useEffect(() => {
    scrollTo(0, 0);
    main.current?.focus({ preventScroll: true });
  }, [page, parameters.entity]);

  return (
    <div class="shell">
      <aside class="menu">
        <div class="brand">
          <img src="console/icon.svg" alt="" width={26} height={26} />
          Holdfast
        </div>
        <a class="stamp" href={addressOf("overview")}>
          <strong>{overview?.region}</strong>
          <Badge tone={tone}>{word}</Badge>
        </a>
        <nav aria-label="Pages">
          {PAGES.map(({ name, title }) => (
            <a key={name} href={addressOf(name)} aria-current={name === page && "page"}>
              <Icon name={name} />
              {title}
            </a>
          ))}
        </nav>
        <Tools onHelp={() => showHelp(true)} />
      </aside>
      <main ref={main} tabIndex={-1}>
        <HealthContext.Provider value={health}>
          <CurrentPage key={page} name={page} />
        </HealthContext.Provider>
      </main>
      {showsHelp && <ShortcutHelp onClose={() => showHelp(false)} />}
      <Confirmations />
      <Notices />
    </div>
  );
}
