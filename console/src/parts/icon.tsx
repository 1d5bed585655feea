// Line drawings on a grid of 24.
const PATHS = {
  alert: "M12 4 2.5 20h19zM12 10v4.5M12 17.2v.1",
  audit: "M6 3h12v18H6zM9.5 8h5M9.5 12h5M9.5 16h3",
  check: "m5 12.5 4.5 4.5L19 7.5",
  close: "m6 6 12 12M18 6 6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  data: "M4 6a8 3 0 1 0 16 0A8 3 0 1 0 4 6v12a8 3 0 0 0 16 0V6M4 12a8 3 0 0 0 16 0",
  "dead-letters": "M12 19H3V5h18v7M3 6l9 7 9-7M16 16l5 5M21 16l-5 5",
  download: "M12 4v11M7 10.5l5 5 5-5M4 20h16",
  down: "m7 10 5 5 5-5",
  keyboard: "M2.5 6h19v12h-19zM7 10v.1M12 10v.1M17 10v.1M8 14.5h8",
  left: "m14.5 6-6 6 6 6",
  messaging: "M3 7h4v10H3zM10.5 7v10M14 7v10M17.5 9l3 3-3 3",
  moon: "M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5",
  overview: "M3 12h4l3-8 4 16 3-8h4",
  play: "M7 4.5v15l12-7.5z",
  plus: "M12 5v14M5 12h14",
  refresh: "M20 4v5h-5M19.5 9A8 8 0 1 0 20 13",
  regions: "M3 12a9 9 0 1 0 18 0 9 9 0 1 0-18 0h18M12 3c-5 5-5 13 0 18 5-5 5-13 0-18",
  resubmit: "M9 4 4 9l5 5M4 9h10.5a5.5 5.5 0 0 1 0 11H11",
  right: "m9.5 6 6 6-6 6",
  search: "M4 10.5a6.5 6.5 0 1 0 13 0 6.5 6.5 0 1 0-13 0M15.5 15.5 20 20",
  send: "M21 3 3 10.5l7.5 3 3 7.5zM21 3 10.5 13.5",
  "sign-out": "M10 4H4v16h6M9 12h11M16 8l4 4-4 4",
  sun:
    "M8 12a4 4 0 1 0 8 0 4 4 0 1 0-8 0" +
    "M12 2v2M12 20v2M2 12h2M20 12h2M5 5l1 1M18 18l1 1M5 19l1-1M18 6l1-1",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "m7 14 5-5 5 5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
