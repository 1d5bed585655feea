"""An account with the regions north and south, through Debian's Cosmos DB SDK."""

import json
import os
import urllib.request

from azure.cosmos.cosmos_client import CosmosClient
from azure.cosmos.documents import ConnectionPolicy

CONTAINER = os.environ["CONTAINER"]
KEY = {"partitionKey": "p"}


def client_preferring(*regions):
    policy = ConnectionPolicy()
    policy.PreferredLocations = list(regions)
    policy.UseMultipleWriteLocations = True
    credentials = {"masterKey": os.environ["COSMOS_KEY"]}
    return CosmosClient(os.environ["COSMOS_ENDPOINT"], credentials, policy, "Session")


def drill(action, region):
    url = f"{os.environ['HOLDFAST_URL']}/api/regions/{region}/{action}"
    headers = {"Authorization": f"Bearer {os.environ['HOLDFAST_KEY']}"}
    with urllib.request.urlopen(urllib.request.Request(url, b"", headers)) as response:
        return json.load(response)


def test_session():
    writer = client_preferring("south")
    reader = client_preferring("north")
    assert writer.WriteEndpoint != reader.ReadEndpoint
    drill("delay?ms=200", "south")

    writer.CreateItem(CONTAINER, {"id": "fresh", "pk": "p"})
    options = {**KEY, "sessionToken": writer.last_response_headers["x-ms-session-token"]}
    assert reader.ReadItem(f"{CONTAINER}/docs/fresh", options)["id"] == "fresh"


def test_moving_on():
    # With preferred locations this SDK recurses without end when it reads the account again.
    client = client_preferring()
    # Its first write reads the container, and it takes no read to another region.
    client.CreateItem(CONTAINER, {"id": "first", "pk": "p"})
    drill("fail", "north")

    client.CreateItem(CONTAINER, {"id": "moved", "pk": "p"})


def test_conflict_feed():
    client = client_preferring("north")
    [conflict] = client.ReadConflicts(CONTAINER)
    assert json.loads(conflict["content"])["by"] == "north"
    assert client.ReadConflict(conflict["_self"], KEY)["id"] == conflict["id"]

    client.DeleteConflict(conflict["_self"], KEY)
    assert list(client.ReadConflicts(CONTAINER)) == []
