// Containers, blobs, their conditions and their lists, through @azure/storage-blob.
import assert from "node:assert/strict";
import { createHash, randomBytes } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { it } from "node:test";
import { blobError, blobService, createBlobContainer, putBlob } from "../support/blobs.js";
import { uniqueName } from "../support/names.js";
import { describeOnEachEngine } from "../support/server.js";

const MAX_BODY_SIZE = 1024 * 1024;
const NOT_MET = blobError(412, "ConditionNotMet");
const NO_BLOB = blobError(404, "BlobNotFound");
const NO_CONTAINER = blobError(404, "ContainerNotFound");

const md5 = (bytes) => createHash("md5").update(bytes).digest();
const secondBefore = (date) => new Date(date.getTime() - 1000);

async function all(iterable) {
  const items = [];
  for await (const item of iterable) {
    items.push(item);
  }
  return items;
}

async function names(iterable) {
  return (await all(iterable)).map((item) => item.name);
}

async function containerWith(server, blobNames, options) {
  const container = await createBlobContainer(server);
  await Promise.all(blobNames.map((name) => putBlob(container, name, "", options)));
  return container;
}

describeOnEachEngine("blob containers", (server) => {
  it("are created once, described and deleted", async () => {
    const container = blobService(server).getContainerClient(uniqueName("once"));
    assert.equal(await container.exists(), false);
    const { etag, lastModified } = await container.create({ metadata: { team: "orders" } });
    await assert.rejects(container.create(), blobError(409, "ContainerAlreadyExists"));
    assert.equal((await container.createIfNotExists()).succeeded, false);
    const properties = await container.getProperties();
    assert.deepEqual([properties.etag, properties.metadata], [etag, { team: "orders" }]);

    const conditions = { ifUnmodifiedSince: secondBefore(lastModified) };
    await assert.rejects(container.delete({ conditions }), NOT_MET);
    await container.delete({ conditions: { ifUnmodifiedSince: lastModified } });
    await assert.rejects(container.delete(), NO_CONTAINER);
    await assert.rejects(putBlob(container, "a"), NO_CONTAINER);
    await assert.rejects(container.getBlobClient("a").getProperties(), NO_CONTAINER);
    await assert.rejects(all(container.listBlobsFlat()), NO_CONTAINER);
  });

  it("take their own blobs with them, and no neighbour's", async () => {
    const [doomed, ...neighbours] = await Promise.all(
      ["near", "near-by", "near0", "nea"].map((name) => createBlobContainer(server, name)),
    );
    for (const container of [doomed, ...neighbours]) {
      await putBlob(container, "a", container.containerName);
    }
    await doomed.delete();
    await doomed.create();
    assert.deepEqual(await names(doomed.listBlobsFlat()), []);
    await assert.rejects(doomed.getBlobClient("a").download(), NO_BLOB);
    for (const container of neighbours) {
      const body = await container.getBlobClient("a").downloadToBuffer();
      assert.equal(body.toString(), container.containerName);
    }
  });

  it("are listed by prefix, in pages", async () => {
    const service = blobService(server);
    for (const name of ["list-c", "list-a", "list-b", "lists"]) {
      await service.createContainer(name, { metadata: { own: name } });
    }
    const listing = service.listContainers({ prefix: "list-", includeMetadata: true });
    const pages = await all(listing.byPage({ maxPageSize: 2 }));
    assert.deepEqual(
      pages.map((page) => page.containerItems.map((item) => `${item.name} ${item.metadata.own}`)),
      [["list-a list-a", "list-b list-b"], ["list-c list-c"]],
    );
  });
});

describeOnEachEngine("blobs", (server) => {
  it("keep their body, properties and metadata until the next put", async () => {
    const container = await createBlobContainer(server);
    const body = randomBytes(MAX_BODY_SIZE);
    const blobHTTPHeaders = { blobContentType: "a/b", blobCacheControl: "no-store" };
    const options = { blobHTTPHeaders, metadata: { a: "1" } };
    const { blob, etag } = await putBlob(container, "b", body, options);
    const changed = await blob.setMetadata({ b: "2" });
    assert.notEqual(changed.etag, etag);

    const download = await blob.download();
    assert.ok(body.equals(await buffer(download.readableStreamBody)));
    for (const got of [download, await blob.getProperties()]) {
      assert.deepEqual(
        [got.etag, got.contentLength, got.contentType, got.cacheControl, got.blobType],
        [changed.etag, MAX_BODY_SIZE, "a/b", "no-store", "BlockBlob"],
      );
      assert.deepEqual([got.metadata, Buffer.from(got.contentMD5)], [{ b: "2" }, md5(body)]);
    }

    await putBlob(container, "b");
    const { contentLength, contentType, cacheControl, metadata } = await blob.getProperties();
    assert.deepEqual(
      [contentLength, contentType, cacheControl, metadata],
      [0, "application/octet-stream", undefined, {}],
    );
    await blob.delete({ deleteSnapshots: "include" });
    assert.equal(await blob.exists(), false);
    await assert.rejects(blob.delete(), NO_BLOB);
  });

  it("are downloaded in ranges", async () => {
    const container = await createBlobContainer(server);
    const { blob } = await putBlob(container, "digits", "0123456789");
    const part = await blob.download(2, 3, { rangeGetContentMD5: true });
    assert.deepEqual(
      [part._response.status, part.contentRange, String(await buffer(part.readableStreamBody))],
      [206, "bytes 2-4/10", "234"],
    );
    assert.deepEqual(Buffer.from(part.contentMD5), md5("234"));
    assert.deepEqual(Buffer.from(part.blobContentMD5), md5("0123456789"));
    assert.equal((await blob.download(7)).contentRange, "bytes 7-9/10");
    assert.equal((await blob.download(9, 100)).contentRange, "bytes 9-9/10");
    await assert.rejects(blob.download(10), blobError(416, "InvalidRange"));
    assert.equal(String(await blob.downloadToBuffer(0, 10, { blockSize: 3 })), "0123456789");
  });

  it("are written only if the conditions hold", async () => {
    const container = await createBlobContainer(server);
    const put = (conditions) => putBlob(container, "b", "", { conditions });
    await assert.rejects(put({ ifMatch: "*" }), NOT_MET);
    const first = await put({ ifNoneMatch: "*" });
    await assert.rejects(put({ ifNoneMatch: "*" }), blobError(409, "BlobAlreadyExists"));
    const { blob, etag, lastModified } = await put({ ifMatch: first.etag });

    const setMetadata = (conditions) => blob.setMetadata({}, { conditions });
    const remove = (conditions) => blob.delete({ conditions });
    for (const write of [put, setMetadata, remove]) {
      await assert.rejects(write({ ifMatch: first.etag }), NOT_MET);
      await assert.rejects(write({ ifMatch: '"no such etag"' }), NOT_MET);
      await assert.rejects(write({ ifNoneMatch: etag }), NOT_MET);
      await assert.rejects(write({ ifModifiedSince: lastModified }), NOT_MET);
      await assert.rejects(write({ ifUnmodifiedSince: secondBefore(lastModified) }), NOT_MET);
      const several = blobError(400, "MultipleConditionHeadersNotSupported");
      await assert.rejects(write({ ifMatch: etag, ifNoneMatch: first.etag }), several);
      await assert.rejects(write({ ifMatch: `${etag}, ${first.etag}` }), several);
    }
    await assert.rejects(setMetadata({ ifNoneMatch: "*" }), NOT_MET);
    assert.equal((await blob.getProperties()).etag, etag);

    const unquoted = etag.replaceAll('"', "");
    await setMetadata({ ifMatch: unquoted, ifUnmodifiedSince: secondBefore(lastModified) });
    await remove({ ifModifiedSince: secondBefore(lastModified) });
    await assert.rejects(setMetadata({ ifMatch: etag }), NO_BLOB);
    await assert.rejects(setMetadata({ ifNoneMatch: "*" }), NO_BLOB);
  });

  it("are read only if the conditions hold", async () => {
    const container = await createBlobContainer(server);
    const old = await putBlob(container, "b", "old");
    const { blob, etag, lastModified } = await putBlob(container, "b", "new");
    const earlier = secondBefore(lastModified);
    const outcomes = [
      [200, { ifMatch: `${old.etag}, ${etag}`, ifUnmodifiedSince: lastModified }],
      [200, { ifNoneMatch: old.etag, ifModifiedSince: lastModified }],
      [200, { ifNoneMatch: etag, ifModifiedSince: earlier }],
      [304, { ifNoneMatch: etag }],
      [304, { ifModifiedSince: lastModified }],
      [412, { ifMatch: old.etag, ifNoneMatch: etag }],
      [412, { ifMatch: etag, ifUnmodifiedSince: earlier }],
      [400, { ifNoneMatch: "*" }],
    ];
    const statusOf = (answer) =>
      answer.then(
        (response) => response._response.status,
        (error) => error.statusCode,
      );
    for (const [status, conditions] of outcomes) {
      const options = { conditions };
      const reads = [blob.getProperties(options), blob.download(0, undefined, options)];
      const statuses = await Promise.all(reads.map(statusOf));
      assert.deepEqual(statuses, [status, status], JSON.stringify(conditions));
    }
    await blob.delete();
    await assert.rejects(blob.getProperties({ conditions: { ifMatch: etag } }), NOT_MET);
  });

  it("keep markup and escapes in names and metadata as text", async () => {
    const blobNames = ["</Name>&amp;", "a b+c%20?#=", "née/日本/😀", "x".repeat(1024)];
    // The two that differ in their second character sort otherwise as bytes than when signed.
    const metadata = { MixedCase: '</Metadata>&lt;"]]>', a_b: "x, y", a1: "z", empty: "" };
    const container = await containerWith(server, blobNames, { metadata });
    for (const name of blobNames) {
      const prefix = name.slice(0, 6);
      const listed = await all(container.listBlobsFlat({ prefix, includeMetadata: true }));
      assert.deepEqual(
        listed.map((blob) => [blob.name, blob.metadata]),
        [[name, metadata]],
      );
      const properties = await container.getBlobClient(name).getProperties();
      assert.equal(properties.metadata.mixedcase, metadata.MixedCase);
      assert.equal(`"${listed[0].properties.etag}"`, properties.etag);
    }
  });

  it("are listed in pages that survive changes in between", async () => {
    const container = await containerWith(server, ["a", "p/1", "p/2", "p/3", "p/4", "p/5", "q"]);
    const pages = [];
    for await (const page of container.listBlobsFlat({ prefix: "p/" }).byPage({ maxPageSize: 2 })) {
      pages.push(page.segment.blobItems.map((blob) => blob.name));
      await container.getBlobClient("p/3").deleteIfExists();
    }
    assert.deepEqual(pages, [
      ["p/1", "p/2"],
      ["p/4", "p/5"],
    ]);
  });

  it("are grouped by a delimiter, whatever the size of a page", async () => {
    const container = await containerWith(server, ["a/1", "a/2/x", "a/2/y", "a0", "b/", "c--d"]);
    const list = async (delimiter, prefix, maxPageSize) => {
      const listing = container.listBlobsByHierarchy(delimiter, { prefix });
      const segments = (await all(listing.byPage({ maxPageSize }))).map((page) => page.segment);
      const entries = segments.flatMap((each) => [...(each.blobPrefixes ?? []), ...each.blobItems]);
      return entries.map((entry) => entry.name).sort();
    };
    for (const size of [1, 2, 100]) {
      assert.deepEqual(await list("/", undefined, size), ["a/", "a0", "b/", "c--d"]);
      assert.deepEqual(await list("/", "a/", size), ["a/1", "a/2/"]);
      assert.deepEqual(await list("--", "c", size), ["c--"]);
    }
  });

  it("are listed in shorter pages if they have much metadata", async () => {
    const blobNames = Array.from({ length: 120 }, (_, i) => `blob-${1000 + i}`);
    const container = await containerWith(server, blobNames, { metadata: { a: "&".repeat(8000) } });
    const pages = await all(container.listBlobsFlat({ includeMetadata: true }).byPage());
    assert.equal(pages.length, 2);
    assert.deepEqual(await names(pages.flatMap((page) => page.segment.blobItems)), blobNames);
  });
});
