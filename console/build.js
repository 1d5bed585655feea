// Bundles the console, and writes its files as the table that src/operations/console.h declares.
// Usage: node build.js OUTPUT.c
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, extname, join } from "node:path";
import { build } from "esbuild";

const CONTENT_TYPES = {
  ".css": "text/css; charset=utf-8",
  ".html": "text/html; charset=utf-8",
  ".js": "text/javascript; charset=utf-8",
  ".svg": "image/svg+xml",
  ".txt": "text/plain; charset=utf-8",
  ".woff2": "font/woff2",
};
const PACKAGE_FOLDER = /^.*node_modules\/(@[^/]+\/)?[^/]+/;

function licenceOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const file = readdirSync(folder).find((each) => /^licen[cs]e/i.test(each));
  if (!file) {
    throw new Error(`${name} has no licence file to ship`);
  }
  return `===== ${name} ${version} =====\n\n${readFileSync(join(folder, file), "utf8").trim()}\n`;
}

/** Of every package that has a part in the bundle. */
function licencesOf(metafile) {
  const folders = Object.keys(metafile.inputs).flatMap(
    (path) => path.match(PACKAGE_FOLDER)?.[0] ?? [],
  );
  return [...new Set(folders)].sort().map(licenceOf).join("\n");
}

function tableOf(files) {
  const arrays = files.map(
    ({ contents }, index) => `static const unsigned char file${index}[] = {${contents.join()}};`,
  );
  const rows = files.map(({ path }, index) => {
    const name = basename(path);
    const address = name === "index.html" ? "/" : `/console/${name}`;
    const bytes = `{(const char *)file${index}, sizeof file${index}}`;
    return `    {"${address}", "${CONTENT_TYPES[extname(name)]}", ${bytes}},`;
  });
  return [
    '#include "operations/console.h"',
    ...arrays,
    "const struct console_file console_files[] = {",
    ...rows,
    "    {0},",
    "};\n",
  ].join("\n");
}

const { outputFiles, metafile } = await build({
  entryPoints: ["src/index.html", "src/icon.svg", "src/main.tsx", "src/styles/style.css"],
  loader: { ".html": "copy", ".svg": "copy", ".woff2": "file" },
  entryNames: "[name]",
  assetNames: "[name]",
  outdir: "bundle",
  format: "esm",
  target: "es2022",
  mainFields: ["module", "main"],
  bundle: true,
  minify: true,
  metafile: true,
  write: false,
});
const licences = { path: "licences.txt", contents: Buffer.from(licencesOf(metafile)) };
writeFileSync(process.argv[2], tableOf([...outputFiles, licences]));
