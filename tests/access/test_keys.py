CREATE = "mutation ($name: String!) { createKey(name: $name, role: VIEWER) { secret errors { field code } } }"
REVOKE = "mutation ($name: String!) { revokeKey(name: $name) { key { name } errors { code } } }"


async def test_a_name_is_unique_among_live_keys(ask):
    async def errors(document, name):
        [payload] = (await ask(document, {"name": name})).values()
        return [error["code"] for error in payload["errors"]]

    assert await errors(CREATE, "desk") == []
    assert await errors(CREATE, " desk ") == await errors(CREATE, "admin") == ["TAKEN"]
    for name in ("", "a/b", "a\nb", "x" * 101):
        assert await errors(CREATE, name) == ["INVALID"]
    assert await errors(REVOKE, "desk") == []
    assert await errors(REVOKE, "desk") == ["NOT_FOUND"]
    assert await errors(REVOKE, "admin") == ["INVALID"]
    assert await errors(CREATE, "desk") == []

    listed = await ask(
        "{ live: keys { name role createdBy revokedAt } all: keys(includeRevoked: true) { revokedAt } }"
    )
    assert listed["live"] == [{"name": "desk", "role": "VIEWER", "createdBy": "tester", "revokedAt": None}]
    assert [key["revokedAt"] is None for key in listed["all"]] == [False, True]


async def test_the_audit_log_is_paged_newest_first_and_can_be_filtered(ask):
    for document, name in ((CREATE, "a"), (CREATE, "b"), (CREATE, "b"), (REVOKE, "a")):
        await ask(document, {"name": name})
    log = """query ($after: String, $subject: String) { auditLog(first: 2, after: $after, subject: $subject) {
        nodes { author action subject detail } pageInfo { hasNextPage endCursor } } }"""

    first = (await ask(log))["auditLog"]
    second = (await ask(log, {"after": first["pageInfo"]["endCursor"]}))["auditLog"]
    assert first["nodes"] + second["nodes"] == [
        {"author": "tester", "action": "revokeKey", "subject": "a", "detail": {}},
        {"author": "tester", "action": "createKey", "subject": "b", "detail": {"role": "VIEWER"}},
        {"author": "tester", "action": "createKey", "subject": "a", "detail": {"role": "VIEWER"}},
    ]
    assert not second["pageInfo"]["hasNextPage"]
    assert (await ask(log, {"subject": "b"}))["auditLog"]["nodes"] == first["nodes"][1:]
