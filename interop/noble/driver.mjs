// Answers falcon_noble_test.go with @noble/post-quantum.
// Usage: node driver.mjs PACKAGE_DIR SCHEME < requests.json
// Byte strings are base64, as in Go's encoding/json.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const [packageDir, name] = process.argv.slice(2);
const falcon = (await import(pathToFileURL(join(packageDir, 'falcon.js'))))[name];

const decode = (text) => new Uint8Array(Buffer.from(text, 'base64'));
const encode = (bytes) => Buffer.from(bytes).toString('base64');

const own = falcon.keygen();
const replies = JSON.parse(readFileSync(0, 'utf8')).map((request) => {
  const message = decode(request.Message);
  const verifies = (m) => falcon.verify(decode(request.Signature), m, decode(request.PublicKey));
  return {
    Accepted: verifies(message),
    AcceptedAltered: verifies(Uint8Array.of(...message, 0)),
    SignatureByOurKey: encode(falcon.sign(message, decode(request.PrivateKey))),
    PublicKey: encode(own.publicKey),
    PrivateKey: encode(own.secretKey),
    Signature: encode(falcon.sign(message, own.secretKey)),
  };
});
process.stdout.write(JSON.stringify(replies));
