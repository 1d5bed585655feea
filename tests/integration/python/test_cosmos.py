"""Queries, feeds, offers and tokens through Debian's Cosmos DB SDK, which goes by _self links."""

import os
import uuid

from azure.cosmos.cosmos_client import CosmosClient
from azure.cosmos.errors import HTTPFailure

ENDPOINT = os.environ["COSMOS_ENDPOINT"]
ITEMS = [{"id": f"item-{n}", "pk": f"p{n % 4}", "n": n} for n in range(12)]
FORBIDDEN = 403


def filled_container(options=None):
    client = CosmosClient(ENDPOINT, {"masterKey": os.environ["COSMOS_KEY"]})
    database = client.CreateDatabase({"id": str(uuid.uuid4())})
    definition = {"id": "items", "partitionKey": {"paths": ["/pk"], "kind": "Hash"}}
    container = client.CreateContainer(database["_self"], definition, options)
    for item in ITEMS:
        client.CreateItem(container["_self"], item)
    return client, database, container


def test_queries_and_feed():
    client, _, container = filled_container()
    link = container["_self"]

    def rows(query, **options):
        paged = {"enableCrossPartitionQuery": True, "maxItemCount": 2, **options}
        return list(client.QueryItems(link, query, paged))

    assert rows("SELECT TOP 5 VALUE c.n FROM c ORDER BY c.n DESC") == [11, 10, 9, 8, 7]
    assert rows("SELECT VALUE c.n FROM c ORDER BY c.n", partitionKey="p1") == [1, 5, 9]
    parameters = [{"name": "@least", "value": 9}]
    total = "SELECT VALUE SUM(c.n) FROM c WHERE c.n >= @least"
    assert rows({"query": total, "parameters": parameters}) == [30]

    changes = []
    for key_range in client._ReadPartitionKeyRanges(link):
        options = {"partitionKeyRangeId": key_range["id"], "isStartFromBeginning": True}
        changes += client.QueryItemsChangeFeed(link, options)
    assert sorted(change["n"] for change in changes) == [item["n"] for item in ITEMS]


def test_offers():
    client, _, container = filled_container({"offerThroughput": 1000})
    parameters = [{"name": "@link", "value": container["_self"]}]
    query = {"query": "SELECT * FROM r WHERE r.resource = @link", "parameters": parameters}
    [offer] = client.QueryOffers(query)
    assert offer["content"]["offerThroughput"] == 1000

    client.ReplaceOffer(offer["_self"], {**offer, "content": {"offerThroughput": 500}})
    assert client.ReadOffer(offer["_self"])["content"]["offerThroughput"] == 500


def test_resource_tokens():
    client, database, container = filled_container()
    link = container["_self"]
    user = client.CreateUser(database["_self"], {"id": "reader"})
    grant = {"id": "grant", "permissionMode": "Read", "resource": link}
    created = client.CreatePermission(user["_self"], grant)
    permission = client.ReadPermission(created["_self"])

    reader = CosmosClient(ENDPOINT, {"resourceTokens": {container["_rid"]: permission["_token"]}})
    assert len(list(reader.ReadItems(link))) == len(ITEMS)
    try:
        reader.CreateItem(link, {"id": "new", "pk": "p"})
    except HTTPFailure as failure:
        assert failure.status_code == FORBIDDEN
    else:
        raise AssertionError("a read-only token has written")
