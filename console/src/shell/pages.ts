// The pages, in the order of the menu.
import type { FunctionComponent } from "preact";
import { AuditPage } from "../pages/audit";
import { DataPage } from "../pages/data/page";
import { DeadLettersPage } from "../pages/dead-letters/page";
import { MessagingPage } from "../pages/messaging/page";
import { OverviewPage } from "../pages/overview";
import { RegionsPage } from "../pages/regions/page";
import type { PageName } from "../state/route";

interface PageEntry {
  name: PageName;
  title: string;
  /** Pressed after "g". */
  key: string;
  View: FunctionComponent;
}

export const PAGES: PageEntry[] = [
  { name: "overview", title: "Overview", key: "o", View: OverviewPage },
  { name: "regions", title: "Regions", key: "r", View: RegionsPage },
  { name: "data", title: "Data", key: "d", View: DataPage },
  { name: "messaging", title: "Messaging", key: "m", View: MessagingPage },
  { name: "dead-letters", title: "Dead letters", key: "l", View: DeadLettersPage },
  { name: "audit", title: "Audit log", key: "a", View: AuditPage },
];
