// A real OpenID provider on loopback, for tests. Usage: node provider.js HOST:PORT
//
// Discovery, keys and tokens all come from oidc-provider. Two routes beside it let a test steer:
//   POST /test/token  {"audience", "claims", "expiresIn"}  issues an ID token, with no log-in page
//   POST /test/rotate                                      replaces the signing key
import { createPrivateKey, generateKeyPairSync, randomUUID, sign } from 'node:crypto';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import Provider from 'oidc-provider';

const issuer = new URL(`http://${process.argv[2]}`);

function newProvider() {
  // By way of PEM, since Node 20 can deadlock when it exports a freshly generated key as a JWK.
  const pem = generateKeyPairSync('rsa', {
    modulusLength: 2048,
    publicKeyEncoding: { type: 'spki', format: 'pem' },
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  });
  const privateKey = createPrivateKey(pem.privateKey);
  const provider = new Provider(issuer.origin, {
    jwks: { keys: [{ ...privateKey.export({ format: 'jwk' }), kid: randomUUID(), alg: 'RS256', use: 'sig' }] },
    cookies: { keys: [randomUUID()] },
    features: { devInteractions: { enabled: false } },
    clients: ['storage', 'deploy', 'elsewhere'].map((id) => ({
      client_id: id,
      client_secret: randomUUID(),
      redirect_uris: [`${issuer.origin}/callback`],
    })),
  });
  return { provider, privateKey, handle: provider.callback() };
}

let current = newProvider();

async function issue({ audience, claims, expiresIn }) {
  const client = await current.provider.Client.find(audience);
  const token = new current.provider.IdToken({}, { client });
  for (const [name, value] of Object.entries(claims)) token.set(name, value);
  const issued = await token.issue({ use: 'idtoken', expiresAt: Math.floor(Date.now() / 1000) + expiresIn });
  return claims.iss || claims.aud ? withClaims(issued, claims) : issued;
}

// The provider never names another issuer or a second audience, so such a token is signed again with its key.
function withClaims(token, claims) {
  const [header, payload] = token.split('.');
  const changed = JSON.stringify({ ...JSON.parse(Buffer.from(payload, 'base64url')), ...claims });
  const signed = `${header}.${Buffer.from(changed).toString('base64url')}`;
  return `${signed}.${sign('sha256', Buffer.from(signed), current.privateKey).toString('base64url')}`;
}

createServer(async (request, response) => {
  try {
    if (request.url === '/test/token') {
      response.end(await issue(await json(request)));
    } else if (request.url === '/test/rotate') {
      current = newProvider();
      response.end();
    } else {
      current.handle(request, response);
    }
  } catch (error) {
    response.writeHead(500).end(String(error));
  }
}).listen(Number(issuer.port), issuer.hostname);
