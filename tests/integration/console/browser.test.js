// The console in Chromium. Its parts are in the files beside this one, and share a browser.
import { describe } from "node:test";
import { useBrowser } from "../support/console.js";
import { describeWithServer } from "../support/server.js";
import { defineCluster } from "./cluster.js";
import { defineDeadLetters } from "./dead-letters.js";
import { defineExplorer } from "./explorer.js";
import { defineMessaging } from "./messaging.js";
import { defineRegions } from "./regions.js";
import { defineSignIn } from "./sign-in.js";

describe("the console", { concurrency: true }, () => {
  const withPage = useBrowser();
  describeWithServer(
    "on one region",
    (server) => {
      for (const define of [defineSignIn, defineDeadLetters, defineExplorer, defineMessaging]) {
        define(server, (options, use) => withPage(server, options, use));
      }
    },
    { concurrency: 2 },
  );
  describe("on several servers", () => {
    defineRegions(withPage);
    defineCluster(withPage);
  });
});
