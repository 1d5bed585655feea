const MILLISECOND_NS = 1e6;

// Longer than anything in the drill takes between two successes while all is well.
const STALL_MS = 1000;

/** Steady milliseconds, which mean the same in every process of this machine. */
export function now() {
  return Number(process.hrtime.bigint()) / MILLISECOND_NS;
}

/** When the last stall in the ascending `times` ended, if one has since `fromMs`. */
export function endOfLastStall(fromMs, times) {
  const later = times.filter((time) => time > fromMs);
  return later.findLast((time, i) => time - (later[i - 1] ?? fromMs) > STALL_MS);
}
