// Answers mceliece_liboqs_test.go with @oqs/liboqs-js.
// Usage: node driver.mjs PACKAGE_DIR SET
// Each line of stdin calls a method, and gets a line in reply. Both are JSON, with byte strings in base64.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const [packageDir, set] = process.argv.slice(2);
const library = await import(pathToFileURL(join(packageDir, 'src', 'kem.js')));
const kem = await library[`createClassicMcEliece${set}`]();

for await (const line of createInterface({ input: process.stdin })) {
  const { Method, Arguments } = JSON.parse(line);
  const result = kem[Method](...(Arguments ?? []).map((text) => new Uint8Array(Buffer.from(text, 'base64'))));
  const fields = result instanceof Uint8Array ? { sharedSecret: result } : result;
  console.log(JSON.stringify(fields, (_, value) => (value instanceof Uint8Array ? Buffer.from(value).toString('base64') : value)));
}
