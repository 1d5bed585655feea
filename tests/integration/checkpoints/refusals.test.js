// What the blob port turns away: wrong credentials, bad input, and what it does not support.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { it } from "node:test";
import { BlobClient, BlobSASPermissions } from "@azure/storage-blob";
import {
  blobError,
  blobRequest,
  blobService,
  blobSetting,
  createBlobContainer,
  putBlob,
} from "../support/blobs.js";
import { httpRequest } from "../support/http.js";
import { describeWithServer, startServer } from "../support/server.js";

const AZURITE_KEY =
  "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==";
const DENIED = [403, "AuthenticationFailed"];
const BLOCK_BLOB = { "x-ms-blob-type": "BlockBlob" };
const LIST = "/box?restype=container&comp=list";

function serviceWithKey(server, key) {
  const ownKey = blobSetting(server, "AccountKey");
  return blobService(server, server.env.BLOB_CONNECTION_STRING.replace(ownKey, key));
}

function minutesFromNow(minutes) {
  return new Date(Date.now() + minutes * 60_000).toUTCString();
}

describeWithServer("Shared Key", (server) => {
  const outcome = async (options) => {
    const { status, code } = await blobRequest(server, "GET", "/?comp=list", options);
    return [status, code];
  };

  it("refuses another key, and Azurite's", async () => {
    for (const key of [randomBytes(64).toString("base64"), AZURITE_KEY]) {
      const service = serviceWithKey(server, key);
      await assert.rejects(service.createContainer("box"), blobError(...DENIED));
    }
    assert.equal(await blobService(server).getContainerClient("box").exists(), false);
  });

  it("takes Azurite's key with --emulator, and prints what harnesses wait for", async (t) => {
    const emulator = await startServer(t, { args: ["--emulator"] });
    const { containerClient } = await serviceWithKey(emulator, AZURITE_KEY).createContainer("box");
    assert.match(containerClient.url, /\/devstoreaccount1\/box$/);
    for (const service of ["Blob", "Queue", "Table"]) {
      assert.ok(emulator.stdout.includes(`${service} service is successfully listening`));
    }
  });

  it("refuses a request that was changed after it was signed", async () => {
    const changes = [
      { "x-ms-date": minutesFromNow(1) },
      { "x-ms-client-request-id": "added" },
      { "if-match": "*" },
      { authorization: "SharedKey holdfast:" },
      { authorization: "SharedKey" },
      { authorization: "Basic abc" },
    ];
    for (const unsigned of changes) {
      assert.deepEqual(await outcome({ unsigned }), DENIED, JSON.stringify(unsigned));
    }
  });

  it("wants a date within 15 minutes", async () => {
    for (const date of [minutesFromNow(-16), minutesFromNow(16), "yesterday", undefined]) {
      assert.deepEqual(await outcome({ headers: { "x-ms-date": date } }), DENIED, date);
    }
    const headers = { "x-ms-date": undefined, date: minutesFromNow(-14) };
    assert.deepEqual(await outcome({ headers }), [200, undefined]);
  });

  it("serves nobody anonymously", async () => {
    const { status, headers } = await httpRequest(`${blobSetting(server, "BlobEndpoint")}/box/b`);
    assert.deepEqual([status, headers["x-ms-error-code"]], [401, "NoAuthenticationInformation"]);
  });
});

describeWithServer("the blob port", (server) => {
  let container;
  let blob;
  let etag;
  const setUp = async () => {
    container ??= await createBlobContainer(server, "box");
    ({ blob, etag } = await putBlob(container, "b", "body"));
  };

  const unsupported = [
    ["leases", () => blob.getBlobLeaseClient().acquireLease(15)],
    ["leases", () => blob.setMetadata({}, { conditions: { leaseId: "id" } })],
    ["leases", () => container.delete({ conditions: { leaseId: "id" } })],
    ["snapshots", () => blob.createSnapshot()],
    ["snapshots", () => blob.withSnapshot("2024-01-01T00:00:00Z").delete()],
    ["snapshots", () => blob.delete({ deleteSnapshots: "only" })],
    ["blob versions", () => blob.withVersion("v").download()],
    ["blob tags", () => blob.upload("", 0, { tags: { a: "b" } })],
    ["blob tags", () => blob.delete({ conditions: { tagConditions: "a = 'b'" } })],
    ["uploads in blocks", () => blob.stageBlock("YQ==", "a", 1)],
    ["access tiers", () => blob.upload("", 0, { tier: "Cool" })],
    ["encryption keys", () => blob.upload("", 0, { encryptionScope: "scope" })],
    ["copying blobs", () => blob.syncUploadFromURL(blob.url)],
    ["AppendBlob", () => container.getAppendBlobClient("b").create()],
    ["public access", () => container.create({ access: "blob" })],
    ["include=snapshots", () => container.listBlobsFlat({ includeSnapshots: true }).next()],
    ["comp=properties", () => blob.setHTTPHeaders({})],
    ["comp=metadata", () => container.setMetadata({})],
    ["restype=service", () => blobService(server).getProperties()],
    ["x-ms-range-get-content-crc64", () => blob.download(1, 1, { rangeGetContentCrc64: true })],
    ["shared access signatures", () => deleteWithSas()],
  ];

  async function deleteWithSas() {
    const permissions = BlobSASPermissions.parse("d");
    const url = await blob.generateSasUrl({ permissions, expiresOn: new Date(minutesFromNow(5)) });
    return new BlobClient(url).delete();
  }

  it("refuses by name what it does not support, and changes nothing", async () => {
    await setUp();
    for (const [feature, attempt] of unsupported) {
      const message = new RegExp(`does not support .*${feature}`);
      await assert.rejects(attempt(), { statusCode: 501, message }, feature);
    }
    assert.equal((await blob.getProperties()).etag, etag);
  });

  it("names the cause even in the answer to a HEAD", async () => {
    const unsigned = { authorization: "Bearer token" };
    const { status, headers } = await blobRequest(server, "HEAD", "/box/b", { unsigned });
    assert.equal(status, 501);
    assert.match(headers["x-holdfast-error"], /does not support Microsoft Entra tokens/);
  });

  const put = (more, body) => ["PUT", "/box/b", { headers: { ...BLOCK_BLOB, ...more }, body }];
  const get = (path, headers) => ["GET", path, { headers }];
  const mistakes = [
    ...["ab", "Box", "a--b", "-ab", "ab-", "a%2Fb", "a".repeat(64)].map((name) => [
      "InvalidResourceName",
      ["PUT", `/${name}?restype=container`],
    ]),
    ...["a%00", "a%0A", "%FF", "%EF%BF%BF", "a".repeat(1025)].map((name) => [
      "InvalidResourceName",
      get(`/box/${name}`),
    ]),
    ["InvalidResourceName", get("//b")],
    ["InvalidUri", get("/box/%zz")],
    ["InvalidUri", get("-other/box/b")],
    ["MissingRequiredHeader", put({ "x-ms-blob-type": undefined })],
    ["MissingRequiredHeader", put({ "x-ms-version": undefined })],
    ["InvalidHeaderValue", put({ "x-ms-version": "latest" })],
    ["InvalidHeaderValue", put({ "x-ms-blob-type": "RoundBlob" })],
    ["InvalidHeaderValue", put({ "if-unmodified-since": "yesterday" })],
    ["InvalidHeaderValue", put({ "x-ms-blob-content-type": "a".repeat(1025) })],
    ...["bytes=-1", "bytes=2-1", "bytes=1", "bytes=0-1,2-3", "items=0-1"].map((range) => [
      "InvalidHeaderValue",
      get("/box/b", { range }),
    ]),
    ["InvalidMetadata", put({ "x-ms-meta-1st": "a" })],
    ["InvalidMetadata", put({ "x-ms-meta-a&b": "a" })],
    ["InvalidMetadata", put({ "x-ms-meta-": "a" })],
    ["MetadataTooLarge", put({ "x-ms-meta-a": "a".repeat(8192) })],
    ["Md5Mismatch", put({ "content-md5": "1B2M2Y8AsgTpgAmY7PhCfg==" }, "not empty")],
    ["InvalidInput", ["PUT", "/box/b?comp=metadata", { body: "a body" }]],
    ["InvalidQueryParameterValue", get(`${LIST}&marker=nonsense`)],
    ["InvalidQueryParameterValue", get(`${LIST}&maxresults=many`)],
    ["InvalidQueryParameterValue", get(`${LIST}&prefix=%00`)],
    ["InvalidQueryParameterValue", get(`${LIST}&prefix=a&prefix=b`)],
    ["OutOfRangeQueryParameterValue", get(`${LIST}&maxresults=0`)],
  ];

  it("answers each mistake with 400 and its code, and changes nothing", async () => {
    await setUp();
    for (const [expected, request] of mistakes) {
      const { status, code, text } = await blobRequest(server, ...request);
      assert.deepEqual([status, code], [400, expected], `${JSON.stringify(request)}: ${text}`);
      assert.ok(text.includes(`<Code>${expected}</Code>`));
    }
    const { status, headers } = await blobRequest(server, "GET", "/box/b?comp=metadata");
    assert.deepEqual([status, headers.etag], [200, etag]);
  });

  it("refuses a body of more than 1 MB before it has come", async () => {
    const headers = { "content-length": 1024 * 1024 + 1 };
    const { status, code } = await blobRequest(server, ...put(headers));
    assert.deepEqual([status, code], [413, "RequestBodyTooLarge"]);
  });

  it("keeps markup in an error's message as text", async () => {
    await setUp();
    const message = /^there is no blob '<\/Message>&'/;
    await assert.rejects(container.getBlobClient("</Message>&").download(), { message });
  });
});
