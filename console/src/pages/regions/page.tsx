// The account's regions, each with its links and its drills.
import { fetchRegions, type Link, type Region } from "../../api/regions";
import { Badge, Card, Heading, type Tone } from "../../parts/layout";
import { Loaded } from "../../parts/states";
import { LIVE, useLoad } from "../../state/load";
import { milliseconds, NOTHING, percent, seconds, sentence } from "../../text/format";
import { Conflicts } from "./conflicts";
import { DrillButtons } from "./drills";
import { Pairs } from "./pairs";

function conditionOf({ reachable, failed, isolated, state }: Region): [word: string, tone: Tone] {
  if (!reachable) {
    return ["unreachable", "bad"];
  }
  if (failed) {
    return ["failed", "bad"];
  }
  if (isolated) {
    return ["isolated", "warning"];
  }
  return [state, state === "active" ? "good" : "warning"];
}

function LinkRow({ link: { from, connected, lagMs } }: { link: Link }) {
  return (
    <li>
      <span>From {from}</span>
      {!connected && <Badge tone="bad">cut off</Badge>}
      <span class="number">{milliseconds(lagMs)}</span>
    </li>
  );
}

function Drills({ region: { delayMs, fault } }: { region: Region }) {
  const kind = fault?.kind === "latency" ? `${milliseconds(fault.latencyMs)} more` : fault?.kind;
  return (
    <>
      {delayMs ? <Badge tone="warning">delayed by {milliseconds(delayMs)}</Badge> : null}
      {fault && (
        <Badge tone="warning">
          {kind} on {percent(fault.rate * 100)} for {seconds(fault.secondsLeft)}
        </Badge>
      )}
    </>
  );
}

function RegionCard({ region }: { region: Region }) {
  const { links = [], lagMs, error } = region;
  const [word, tone] = conditionOf(region);
  return (
    <Card
      title={region.region}
      tools={
        <>
          {region.here && <Badge>this one</Badge>}
          {region.hub && <Badge>hub</Badge>}
          <Badge tone={tone}>{word}</Badge>
        </>
      }
    >
      <div class="body">
        <div class="row">
          <code class="muted">{region.endpoint}</code>
          <Drills region={region} />
        </div>
        {error && <p>{sentence(error)}</p>}
        <p>
          <span class="figure">
            {lagMs === null || links.length === 0 ? NOTHING : milliseconds(lagMs)}
          </span>{" "}
          <span class="muted">behind</span>
        </p>
        <ul class="links">
          {links.map((link) => (
            <LinkRow key={link.from} link={link} />
          ))}
        </ul>
      </div>
      <DrillButtons region={region} />
    </Card>
  );
}

export function RegionsPage() {
  const load = useLoad(fetchRegions, {}, LIVE);
  const about =
    load.data?.length === 1 ? (
      <span>
        This account has one region. <code>holdfast region invite</code> says how to add another.
      </span>
    ) : (
      "Each holds all the documents, and takes writes."
    );
  return (
    <>
      <Heading title="Regions" about={about} />
      <Loaded load={load}>
        {(regions) => (
          <div class="regions">
            {regions.map((region) => (
              <RegionCard key={region.region} region={region} />
            ))}
          </div>
        )}
      </Loaded>
      <Pairs regions={load.data ?? []} />
      <Conflicts />
    </>
  );
}
