// Fills in the templates for real machines. docs/deploying.md says what comes next.
import { readFileSync } from "node:fs";
import { writeLayout } from "./layout.js";

const EXIT_USAGE = 2;

const [layoutFile, output, ...extra] = process.argv.slice(2);
if (!output || extra.length > 0) {
  console.error("usage: node deploy/render.js LAYOUT.json OUTPUT-DIRECTORY");
  process.exit(EXIT_USAGE);
}
try {
  writeLayout(JSON.parse(readFileSync(layoutFile, "utf8")), output);
} catch (error) {
  console.error(`${layoutFile}: ${error.message}`);
  process.exit(1);
}
console.log(`Copy each of ${output}/{a,b,c,front} to /etc/holdfast on its machine.`);
console.log(`Keep ${output}/secrets, and keep it private.`);
