"""Service Bus administration through Azure's Python SDK, as Debian packages it."""

import os
from datetime import datetime, timedelta, timezone
from unittest import TestCase

from azure.core.exceptions import ResourceExistsError, ResourceNotFoundError
from azure.servicebus.management import (
    AuthorizationRule,
    CorrelationRuleFilter,
    FalseRuleFilter,
    ServiceBusAdministrationClient,
    SqlRuleAction,
    SqlRuleFilter,
    TrueRuleFilter,
)

raises = TestCase().assertRaises

QUEUE = os.environ["QUEUE"]
TOPIC = f"{QUEUE}/topic"
VALUES = {
    "text": "<é>",
    "small": -5,
    "large": 2**40,
    "real": 0.1,
    "flag": True,
    "moment": datetime(2024, 2, 29, 12, 30, tzinfo=timezone(timedelta(hours=2))),
    "span": timedelta(days=1, seconds=1.5),
}


def connect(key_name=os.environ["KEY_NAME"], key=os.environ["KEY"]):
    # The HTTP library lets this variable outrank the client's own option.
    os.environ["REQUESTS_CA_BUNDLE"] = os.environ["HOLDFAST_CA_FILE"]
    endpoint = f"sb://localhost:{os.environ['AMQP_PORT']}"
    return ServiceBusAdministrationClient.from_connection_string(
        f"Endpoint={endpoint};SharedAccessKeyName={key_name};SharedAccessKey={key}", retry_total=0
    )


def test_a_hub_is_no_queue():
    client = connect()
    with raises(ResourceNotFoundError):
        client.get_queue(os.environ["HUB"])


def test_queues():
    client = connect()
    name = f"{QUEUE}/source"
    client.create_queue(name, lock_duration=timedelta(seconds=30), forward_to=QUEUE)
    with raises(ResourceExistsError):
        client.create_queue(name)

    created = client.get_queue(name)
    client.update_queue(created, max_delivery_count=3)
    assert dict(client.get_queue(name)) == {**dict(created), "max_delivery_count": 3}
    assert created.lock_duration == timedelta(seconds=30)
    assert created.forward_to.endswith(f"/{QUEUE}")
    assert client.get_queue_runtime_properties(name).total_message_count == 0
    assert {QUEUE, name} <= {queue.name for queue in client.list_queues(max_page_size=1)}

    client.delete_queue(name)
    with raises(ResourceNotFoundError):
        client.get_queue(name)


def test_topics_and_subscriptions():
    client = connect()
    topic = client.create_topic(TOPIC)
    client.update_topic(topic, default_message_time_to_live=timedelta(hours=1))
    assert client.get_topic(TOPIC).default_message_time_to_live == timedelta(hours=1)
    assert TOPIC in [each.name for each in client.list_topics()]
    assert list(client.list_subscriptions(TOPIC)) == []

    for name in "abc":
        client.create_subscription(TOPIC, name, forward_dead_lettered_messages_to=QUEUE)
    client.update_subscription(TOPIC, client.get_subscription(TOPIC, "b"), user_metadata="<é>")
    listed = client.list_subscriptions(TOPIC, max_page_size=2)
    assert [each.user_metadata for each in listed] == [None, "<é>", None]
    assert client.get_topic_runtime_properties(TOPIC).subscription_count == 3
    assert client.get_subscription_runtime_properties(TOPIC, "a").active_message_count == 0

    client.delete_subscription(TOPIC, "a")
    with raises(ResourceNotFoundError):
        client.get_subscription(TOPIC, "a")


def test_rules():
    client = connect()
    client.create_topic(TOPIC)
    client.create_subscription(TOPIC, "s")
    parameters = {f"@{name}": value for name, value in VALUES.items()}
    sql = SqlRuleFilter(" OR ".join(f"a = {name}" for name in parameters), parameters)
    action = SqlRuleAction("; ".join(f"SET {name} = @{name}" for name in VALUES), parameters)
    client.create_rule(TOPIC, "s", "sql", filter=sql, action=action)
    correlation = CorrelationRuleFilter(label="a", properties=VALUES)
    client.create_rule(TOPIC, "s", "two words", filter=correlation)
    client.create_rule(TOPIC, "s", "none", filter=FalseRuleFilter())
    for rule in client.list_rules(TOPIC, "s"):
        client.update_rule(TOPIC, "s", rule)

    rules = {rule.name: rule for rule in client.list_rules(TOPIC, "s", max_page_size=3)}
    assert isinstance(rules["$Default"].filter, TrueRuleFilter)
    assert isinstance(rules["none"].filter, FalseRuleFilter)
    assert rules["sql"].filter.parameters == rules["sql"].action.parameters == parameters
    assert rules["two words"].filter.properties == VALUES

    client.delete_rule(TOPIC, "s", "two words")
    with raises(ResourceNotFoundError):
        client.get_rule(TOPIC, "s", "two words")


def test_keys():
    rule = AuthorizationRule(
        type="SharedAccessAuthorizationRule",
        claim_type="SharedAccessKey",
        claim_value="None",
        rights=["Manage", "Send", "Listen"],
        key_name="own",
    )
    topic = connect().create_topic(TOPIC, authorization_rules=[rule])
    [key] = topic.authorization_rules
    own = connect(key.key_name, key.secondary_key)
    own.update_topic(topic)
    [kept] = own.get_topic(TOPIC).authorization_rules
    assert (kept.primary_key, kept.rights) == (key.primary_key, rule.rights)


def test_namespace():
    properties = connect().get_namespace_properties()
    assert (properties.messaging_sku, properties.namespace_type) == ("Standard", "Messaging")
