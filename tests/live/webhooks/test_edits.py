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
