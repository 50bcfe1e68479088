// Checks that the WebAssembly build writes the same SPIR-V as the native command.
//
//   node run.mjs MODULE.wasm SPIRULA FILE.mlir...

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";

const [module, command, ...files] = process.argv.slice(2);
const { exports: spirula } = (await WebAssembly.instantiate(readFileSync(module))).instance;

/** The exchanged bytes. Asking for them may grow the memory, which replaces its buffer. */
function exchanged(length) {
  const address = spirula.exchange(length);
  return Buffer.from(spirula.memory.buffer, address, length);
}

function compile(text) {
  text.copy(exchanged(text.length));
  const length = spirula.compile();
  if (length < 0) throw new Error(exchanged(-length).toString());
  return exchanged(length);
}

assert(files.length > 0);
assert.throws(() => compile(Buffer.from("func.func @")), /1:\d+: error/);
for (const file of files) {
  assert(compile(readFileSync(file)).equals(execFileSync(command, ["compile", file, "-o", "-"])), file);
}
console.log(`${files.length} programs compile to the same bytes`);
