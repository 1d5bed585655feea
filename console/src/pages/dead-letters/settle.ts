// Resubmitting and purging, each after asking.
import { type Outcome, type Selection, settle } from "../../api/letters";
import type { EntityName } from "../../api/messaging";
import { confirm } from "../../parts/dialog";
import { count, countOf, sentence } from "../../text/format";

/** A hub has no way to give an event to one consumer group alone. */
export function cautionFor({ entity }: EntityName): string | undefined {
  return /\/ConsumerGroups\/[^/]+$/i.test(entity)
    ? "A resubmitted event goes to its partition again, where every consumer group reads it."
    : undefined;
}

/** `total` is how many a filter lets through, if that is known. */
function describe(selection: Selection, total?: number): string {
  if ("sequences" in selection) {
    return countOf(selection.sequences.length, "dead letter");
  }
  const { reason, search } = selection.filter;
  return [
    "every dead letter",
    reason !== undefined && (reason ? `with the reason “${reason}”` : "without a reason"),
    search !== undefined && `that matches “${search}”`,
    total !== undefined && `(${count(total)} when last counted)`,
  ]
    .filter(Boolean)
    .join(" ");
}

function tell(deed: string, { count: settled, skipped, firstSkipped = "" }: Outcome): string {
  const done = `${deed} ${countOf(settled, "dead letter")}.`;
  return skipped > 0 ? `${done} Skipped ${count(skipped)}. ${sentence(firstSkipped)}` : done;
}

export function askToSettle(
  action: "resubmit" | "purge",
  name: EntityName,
  selection: Selection,
  { total, onDone }: { total?: number; onDone: () => void },
): void {
  const what = describe(selection, total);
  const purges = action === "purge";
  confirm({
    title: purges ? `Purge from ${name.entity}?` : `Resubmit to ${name.entity}?`,
    text: purges
      ? `This deletes ${what}. It cannot be undone.`
      : `This sends ${what} back to be processed again. ${cautionFor(name) ?? ""}`,
    verb: purges ? "Purge" : "Resubmit",
    isDestructive: purges,
    change: async () =>
      tell(purges ? "Purged" : "Resubmitted", await settle(action, name, selection)),
    onDone,
  });
}
