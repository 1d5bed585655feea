// Blob storage through its SDK, and through requests that no SDK would make.
import { createHmac } from "node:crypto";
import { BlobServiceClient } from "@azure/storage-blob";
import { httpRequest } from "./http.js";
import { uniqueName } from "./names.js";

const SIGNED_HEADERS = [
  ...["content-encoding", "content-language", "content-length", "content-md5", "content-type"],
  ...["date", "if-modified-since", "if-match", "if-none-match", "if-unmodified-since", "range"],
];

export function blobService(server, connectionString = server.env.BLOB_CONNECTION_STRING) {
  const options = { retryOptions: { maxTries: 1 } };
  return BlobServiceClient.fromConnectionString(connectionString, options);
}

export async function createBlobContainer(server, name = uniqueName("container")) {
  return (await blobService(server).createContainer(name)).containerClient;
}

/** Resolves to the blob's client, and to the answer's `etag` and `lastModified`. */
export async function putBlob(container, name, body = "", options = {}) {
  const blob = container.getBlockBlobClient(name);
  const { etag, lastModified } = await blob.upload(body, Buffer.byteLength(body), options);
  return { blob, etag, lastModified };
}

/** For assert.rejects: the status and x-ms-error-code of an SDK's error. */
export function blobError(statusCode, errorCode) {
  return (error) => {
    const actual = `${error.statusCode} ${error.response?.headers.get("x-ms-error-code")}`;
    if (actual !== `${statusCode} ${errorCode}`) {
      throw new Error(`expected ${statusCode} ${errorCode}, got ${actual}`, { cause: error });
    }
    return true;
  };
}

export function blobSetting(server, name) {
  return server.env.BLOB_CONNECTION_STRING.match(new RegExp(`${name}=([^;]*)`))[1];
}

function signedText(account, method, url, headers) {
  const standard = SIGNED_HEADERS.map((name) => headers[name] || "");
  const azureNames = Object.keys(headers).filter((name) => name.startsWith("x-ms-"));
  const azure = azureNames.sort().map((name) => `${name}:${headers[name]}`);
  const parameters = [...url.searchParams].map((pair) => pair.join(":")).sort();
  return [method, ...standard, ...azure, `/${account}${url.pathname}`, ...parameters].join("\n");
}

/**
 * A signed request for a path within the account. Resolves as httpRequest does, with `code` too.
 * A header that is undefined is left out. Those in `unsigned` are set after signing.
 */
export async function blobRequest(server, method, path, options = {}) {
  const { body = "", unsigned, agent = false } = options;
  const url = new URL(blobSetting(server, "BlobEndpoint") + path);
  const account = blobSetting(server, "AccountName");
  const wanted = {
    "x-ms-date": new Date().toUTCString(),
    "x-ms-version": "2021-12-02",
    "content-length": Buffer.byteLength(body),
    ...options.headers,
  };
  const headers = Object.fromEntries(Object.entries(wanted).filter(([, v]) => v !== undefined));
  const key = Buffer.from(blobSetting(server, "AccountKey"), "base64");
  const hmac = createHmac("sha256", key).update(signedText(account, method, url, headers));
  headers.authorization = `SharedKey ${account}:${hmac.digest("base64")}`;
  const request = { method, agent, body: Buffer.from(body), headers: { ...headers, ...unsigned } };
  const response = await httpRequest(url, request);
  return { ...response, code: response.headers["x-ms-error-code"] };
}
