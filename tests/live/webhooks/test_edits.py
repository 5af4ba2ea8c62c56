import asyncio

SAVE = """mutation ($url: String!, $version: Count) {
    result: saveWebhook(name: "hook", url: $url, version: $version) {
        webhook { url version } errors { code } } }"""
DELETE = """mutation ($version: Count) {
    result: deleteWebhook(name: "hook", version: $version) { errors { code } } }"""
CONFLICT = [{"code": "CONFLICT"}]


async def test_of_two_people_who_edit_one_webhook_the_second_is_refused_and_shown_the_first(ask):
    async def save(path, version):
        return (await ask(SAVE, {"url": f"https://hooks.example/{path}", "version": version}))["result"]

    seen = 0
    for _ in "adding", "replacing":
        both = await asyncio.gather(save("mine", seen), save("theirs", seen))
        first, second = sorted(both, key=lambda each: len(each["errors"]))
        assert (first["errors"], second) == ([], {"webhook": first["webhook"], "errors": CONFLICT})
        stale, seen = seen, first["webhook"]["version"]

    assert (await ask(DELETE, {"version": stale}))["result"]["errors"] == CONFLICT
    assert (await ask(DELETE, {"version": seen}))["result"]["errors"] == []
    assert await save("back", seen) == {"webhook": None, "errors": CONFLICT}
    await save("anew", 0)
    for version in stale, seen:
        assert (await ask(DELETE, {"version": version}))["result"]["errors"] == CONFLICT


async def test_a_webhook_is_found_by_the_name_that_it_was_saved_with(ask):
    for name in '" hook "', '"hook 4111111111111111"':
        for call in (
            f'saveWebhook(name: {name}, url: "https://hooks.example/a")',
            f"rotateWebhookSecret(name: {name})",
            f"retryWebhook(name: {name})",
            f"deleteWebhook(name: {name})",
        ):
            answer = await ask(f"mutation {{ result: {call} {{ errors {{ code }} }} }}")
            assert answer["result"]["errors"] == [], call


async def test_a_version_that_is_no_whole_number_is_a_type_error(respond):
    for version in "1", True, 1.5, 2**63:
        (error,) = (await respond(DELETE, {"version": version}))["errors"]
        assert "whole number" in error["message"]
    literal = 'mutation { deleteWebhook(name: "hook", version: %s) { errors { code } } }'
    assert "whole number" in (await respond(literal % '"1"'))["errors"][0]["message"]
    assert "errors" not in await respond(literal % 2**40)
    assert "errors" not in await respond(DELETE, {"version": 1.0})
