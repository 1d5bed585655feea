// The tests in python/, each of which is a function that asserts.
import assert from "node:assert/strict";
import { basename } from "node:path";
import { fileURLToPath } from "node:url";
import { run } from "./process.js";

// The one that Debian's packages install for.
const PYTHON = "/usr/bin/python3";

export const PYTHON_DIRECTORY = fileURLToPath(new URL("../python", import.meta.url));

export async function runPythonTest(file, name, env) {
  const program = `import ${basename(file, ".py")} as tests; tests.${name}()`;
  const options = { env: { ...env, PYTHONOPTIMIZE: undefined }, cwd: PYTHON_DIRECTORY };
  const result = await run(PYTHON, ["-B", "-c", program], options);
  assert.equal(result.status, 0, result.stderr);
}
