// Saves dead letters as JSON Lines.
import { useEffect, useRef, useState } from "preact/hooks";
import { type Selection, wholeLetters } from "../../api/letters";
import type { EntityName } from "../../api/messaging";
import { Button } from "../../parts/controls";
import { Dialog } from "../../parts/dialog";
import { Problem } from "../../parts/states";
import { notify } from "../../state/action";
import { asError } from "../../state/load";
import { countOf } from "../../text/format";

/** Time for the browser to begin reading the file. */
const DOWNLOAD_START_MS = 60_000;

function save(fileName: string, parts: Blob[]) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob(parts, { type: "application/jsonl" }));
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), DOWNLOAD_START_MS);
}

interface Progress {
  count: number;
  error?: Error;
}

export function ExportButton({
  name,
  selection,
  disabled,
}: {
  name: EntityName;
  selection: Selection;
  disabled: boolean;
}) {
  const [progress, setProgress] = useState<Progress>();
  const running = useRef<AbortController | undefined>(undefined);
  useEffect(() => () => running.current?.abort(), []);

  async function start() {
    const { signal } = (running.current = new AbortController());
    const parts: Blob[] = [];
    let count = 0;
    setProgress({ count });
    try {
      for await (const letters of wholeLetters(name, selection, signal)) {
        parts.push(new Blob(letters.map((letter) => `${letter.text}\n`)));
        count += letters.length;
        setProgress({ count });
      }
      save(`${name.entity.replaceAll("/", "-")}-dead-letters.jsonl`, parts);
      notify(`Exported ${countOf(count, "dead letter")}.`);
      setProgress(undefined);
    } catch (cause) {
      setProgress(signal.aborted ? undefined : { count, error: asError(cause) });
    }
  }
  function stop() {
    running.current?.abort();
    setProgress(undefined);
  }
  return (
    <>
      <Button icon="download" disabled={disabled} onClick={() => void start()}>
        Export
      </Button>
      {progress && (
        <Dialog title="Exporting" onClose={stop}>
          <div class="body">
            <p>{countOf(progress.count, "dead letter")} read.</p>
            <Problem error={progress.error} />
          </div>
          <footer class="bar">
            <Button onClick={stop}>Cancel</Button>
          </footer>
        </Dialog>
      )}
    </>
  );
}
