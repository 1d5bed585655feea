// Prints the packages that package.json pins and node_modules lacks.
import { existsSync, readFileSync } from "node:fs";

function readJson(path) {
  return JSON.parse(readFileSync(path, "utf8"));
}

function isInstalled(name, version) {
  const manifest = `node_modules/${name}/package.json`;
  return existsSync(manifest) && readJson(manifest).version === version;
}

const missing = Object.entries(readJson("package.json").devDependencies)
  .filter(([name, version]) => !isInstalled(name, version))
  .map(([name, version]) => `${name}@${version}`);
console.log(missing.join(" "));
