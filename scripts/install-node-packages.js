// Runs npm if node_modules lacks a package that package.json pins, both in the working directory.
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";

const INSTALL = "install --no-save --no-audit --no-fund --ignore-scripts --include=dev".split(" ");

function readJson(path) {
  return JSON.parse(readFileSync(path, "utf8"));
}

function isInstalled(name, version) {
  const manifest = `node_modules/${name}/package.json`;
  return existsSync(manifest) && readJson(manifest).version === version;
}

const { dependencies, devDependencies } = readJson("package.json");
const missing = Object.entries({ ...dependencies, ...devDependencies })
  .filter(([name, version]) => !isInstalled(name, version))
  .map(([name, version]) => `${name}@${version}`);

if (missing.length > 0) {
  console.log(`Installing from npm: ${missing.join(" ")}`);
  const { status, error } = spawnSync("npm", INSTALL, { stdio: "inherit" });
  if (error) {
    console.error(`Cannot start npm (${error.code}). Run: scripts/install-dependencies build`);
  }
  process.exitCode = status ?? 1;
}
