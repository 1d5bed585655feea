// Resubmitting and purging, each after asking.
import { type Selection, settle } from "../../api/letters";
import type { EntityName } from "../../api/messaging";
import { confirm } from "../../parts/dialog";
import { count, countOf } from "../../text/format";

/** `total` is how many a filter lets through, if that is known. */
function describe(selection: Selection, total?: number): string {
  if ("sequences" in selection) {
    return countOf(selection.sequences.length, "dead letter");
  }
  const { reason, search } = selection;
  return [
    "every dead letter",
    reason !== undefined && `with the reason “${reason}”`,
    search !== undefined && `that matches “${search}”`,
    total !== undefined && `(${count(total)} at present)`,
  ]
    .filter(Boolean)
    .join(" ");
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
      : `This sends ${what} back to be processed again.`,
    verb: purges ? "Purge" : "Resubmit",
    isDestructive: purges,
    async change() {
      const settled = await settle(action, name, selection);
      return `${purges ? "Purged" : "Resubmitted"} ${countOf(settled, "dead letter")}.`;
    },
    onDone,
  });
}
