"""Azure's Python SDK for Blob storage, and the checkpoint store, which has a copy of its own."""
import asyncio
import os
import uuid

from azure.core import MatchConditions
from azure.core.exceptions import HttpResponseError
from azure.eventhub.extensions import checkpointstoreblobaio
from azure.eventhub.extensions.checkpointstoreblob import BlobCheckpointStore
from azure.storage.blob import BlobServiceClient, ContentSettings

CONNECTION_STRING = os.environ["BLOB_CONNECTION_STRING"]
GROUP = {
    "fully_qualified_namespace": "Host:5672",
    "eventhub_name": "Hub",
    "consumer_group": "$Default",
}


def new_container():
    service = BlobServiceClient.from_connection_string(CONNECTION_STRING, retry_total=0)
    return service.create_container(uuid.uuid4().hex, metadata={"Team": "orders"})


def error_code(attempt):
    try:
        attempt()
    except HttpResponseError as error:
        return error.response.headers["x-ms-error-code"]
    return None


def test_checkpoint_store():
    name = new_container().container_name
    store = BlobCheckpointStore.from_connection_string(CONNECTION_STRING, name)
    first_claim = {**GROUP, "partition_id": "0", "owner_id": "first"}
    assert len(store.claim_ownership([first_claim])) == 1
    assert store.claim_ownership([{**first_claim, "owner_id": "late"}]) == []

    [listed] = store.list_ownership(**GROUP)
    assert listed["owner_id"] == "first"
    [stolen] = store.claim_ownership([{**listed, "owner_id": "thief"}])
    assert store.claim_ownership([listed]) == []
    store.claim_ownership([{**stolen, "owner_id": ""}])
    assert not store.list_ownership(**GROUP)[0]["owner_id"]

    for number in (0, 41):
        checkpoint = {**GROUP, "partition_id": "0", "offset": f"{number}"}
        checkpoint["sequence_number"] = number
        store.update_checkpoint(checkpoint)
        assert store.list_checkpoints(**GROUP) == [checkpoint]


def test_asynchronous_checkpoint_store():
    async def use(store):
        async with store:
            claim = {**GROUP, "partition_id": "0", "owner_id": "first"}
            await store.claim_ownership([claim])
            assert await store.claim_ownership([{**claim, "owner_id": "late"}]) == []
            checkpoint = {**GROUP, "partition_id": "0", "offset": "7", "sequence_number": 7}
            await store.update_checkpoint(checkpoint)
            assert await store.list_checkpoints(**GROUP) == [checkpoint]

    name = new_container().container_name
    store_class = checkpointstoreblobaio.BlobCheckpointStore
    asyncio.run(use(store_class.from_connection_string(CONNECTION_STRING, name)))


def test_blobs():
    container = new_container()
    assert container.get_container_properties().metadata == {"Team": "orders"}
    metadata = {"MixedCase": "<&>", "a_b": "1", "a1": "2"}
    settings = ContentSettings(content_type="text/plain", content_language="en")
    blob = container.upload_blob(
        "a b+/é", b"0123456789", metadata=metadata, content_settings=settings,
        validate_content=True)
    assert error_code(lambda: blob.upload_blob(b"again")) == "BlobAlreadyExists"
    assert blob.download_blob(validate_content=True).readall() == b"0123456789"
    assert blob.download_blob(offset=2, length=3).readall() == b"234"
    assert container.upload_blob("empty", b"").download_blob().readall() == b""

    properties = blob.get_blob_properties()
    assert (properties.size, properties.metadata) == (10, metadata)
    assert properties.content_settings.content_language == "en"
    same = {"etag": properties.etag, "match_condition": MatchConditions.IfNotModified}
    blob.set_blob_metadata({}, **same)
    assert error_code(lambda: blob.delete_blob(**same)) == "ConditionNotMet"
    assert error_code(blob.acquire_lease) == "NotImplemented"
    blob.delete_blob()
    assert not blob.exists()
    container.delete_container()
    assert not container.exists()


def test_lists():
    container = new_container()
    for name in ("a", "p &/1", "p &/2", "p &/3", "q"):
        container.upload_blob(name, b"", metadata={"own": name})
    listing = container.list_blobs("p &", include=["metadata"], results_per_page=2)
    pages = [[blob.metadata["own"] for blob in page] for page in listing.by_page()]
    assert pages == [["p &/1", "p &/2"], ["p &/3"]]
    walked = [entry.name for entry in container.walk_blobs(results_per_page=1)]
    assert walked == ["a", "p &/", "q"]
