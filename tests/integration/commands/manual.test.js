// The man page and the shells' completion, with groff and the real shells.
import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { fileWith } from "../support/commands.js";
import { output, PROJECT_ROOT, run, temporaryDirectory } from "../support/process.js";
import { BINARY } from "../support/server.js";

const ZSH_DRIVER = join(PROJECT_ROOT, "tests/integration/commands/complete.zsh");
const BASH_DRIVER = `source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _holdfast
  printf '%s\\n' "\${COMPREPLY[@]}"`;

const overview = await output(BINARY, ["--help"]);
const commands = [...overview.matchAll(/^ {2}([a-z]+) /gm)].map(([, name]) => name);

const cwd = temporaryDirectory();
mkdirSync(join(cwd, "some-directory"));
writeFileSync(join(cwd, "some-file"), "");
const place = { cwd, env: { HOME: temporaryDirectory(), TERM: "dumb" } };

const SHELLS = {
  bash: (script, line) => ["-c", BASH_DRIVER, "bash", script, ...line.split(/ |(?==)|(?<==)/)],
  zsh: (script, line) => ["-f", ZSH_DRIVER, script, line],
  fish: (script, line) => [
    "--no-config",
    "-c",
    "source $argv[1]; complete -C $argv[2]",
    script,
    line,
  ],
};

it("the man page has all that each --help has, and groff has no complaint", async () => {
  const page = fileWith(await output(BINARY, ["manual"]));
  const { stdout, stderr } = await run("groff", ["-man", "-ww", "-Tascii", "-P-cbou", page]);
  assert.equal(stderr, "");
  const flat = (text) => text.replace(/\s+/g, " ").trim();
  const manual = flat(stdout);
  const helps = await Promise.all(commands.map((name) => output(BINARY, [name, "--help"])));
  for (const line of [overview.split("Exit status:")[1].split("\n\n")[0], ...helps]
    .join("\n")
    .split("\n")) {
    const text = flat(line.replace(/^(Usage|Options|Actions):/, ""));
    assert.ok(manual.includes(text), text);
  }
});

for (const [shell, argumentsFor] of Object.entries(SHELLS)) {
  const script = fileWith(await output(BINARY, ["completion", shell]));
  const offers = async (line) => {
    const printed = await output(shell, argumentsFor(script, `holdfast ${line}`), place);
    const words = printed.split("\n").map((offer) => offer.replace(/^--\w+=|\/?(\t.*)?$/g, ""));
    return [...new Set(words.filter((word) => word !== ""))].sort();
  };

  describe(`completion in ${shell}`, { concurrency: true }, () => {
    it("offers every command", async () => {
      const offered = (await offers("")).filter((word) => !word.startsWith("-"));
      assert.deepEqual(offered, [...commands].sort());
    });

    for (const [line, expected] of [
      ["region --data d i", ["inject", "invite", "isolate"]],
      ["conflicts --json a/b ", ["dismiss", "restore"]],
      ["region heal ", []],
      ["plan --s", ["--sessions", "--size", "--stamps"]],
      ["env --data=so", ["some-directory"]],
      ["serve --config so", ["some-directory", "some-file"]],
      ["import a/b some-f", ["some-file"]],
    ]) {
      it(`completes "${line}"`, async () => assert.deepEqual(await offers(line), expected));
    }
  });
}
