async def test_an_import_is_in_the_audit_log(ask, imported):
    await ask('mutation { saveList(name: "watch", items: []) { errors { code } } }')
    summary = await imported("id,time,amount\na,2020-01-01T00:00:00Z,5\n")
    found = await ask("""{
        auditLog(action: "import") { nodes { author subject detail } } auditChoices { actions authors } }""")
    assert found["auditLog"]["nodes"] == [
        {"author": "command line", "subject": str(summary.import_id), "detail": {"kind": "TRANSACTIONS"}}
    ]
    assert found["auditChoices"] == {"actions": ["import", "saveList"], "authors": ["command line", "tester"]}
