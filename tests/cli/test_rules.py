from tests.factories import sent
from tests.rules_file.test_reading import EXAMPLE


def test_a_file_is_tested_with_no_store_as_windows_saves_it(cli, tmp_path):
    file, unused = tmp_path / "rules.yaml", tmp_path / "data"
    nothing = {"data_dir": unused, "database_url": "", "redis_url": "", "secret_key": ""}
    for encoding in ("utf-8-sig", "utf-16"):
        file.write_text(EXAMPLE, encoding, newline="\r\n")
        assert cli("rules", "test", file, **nothing).stdout == "3 rules checked, 2 tests passed.\n"
    file.write_text(EXAMPLE.replace(">= 3", ">= 4"))
    failed = cli("rules", "test", file, **nothing)
    line = EXAMPLE.splitlines().index("tests:") + 5  # Of the transaction that is no longer blocked.
    assert (failed.returncode, f"{file}:{line}: test " in failed.stderr) == (1, True)
    assert not unused.exists()


async def test_a_dry_run_shows_what_apply_then_does_and_a_failing_test_stops_it(cli, tmp_path, ask, record):
    await record(sent(amount="500", merchant="Quick Crypto", label="FRAUD"), sent())
    file = tmp_path / "rules.yaml"
    file.write_text(EXAMPLE.replace(">= 3", ">= 4"))
    assert cli("rules", "apply", file).returncode == 1
    file.write_text(EXAMPLE)
    dry = cli("rules", "apply", file, "--dry-run").stdout
    assert 'Add rule "stolen"\n  + condition: card in lists.stolen_cards\n' in dry
    assert "with the file: hits 1 of 2 transactions, catches 1 of 1 fraud, precision 100.0%" in dry
    assert await ask("{ rules { name } lists { name } }") == {"rules": [], "lists": []}

    assert cli("rules", "apply", file).stdout.endswith("5 changes applied.\n")
    file.write_text(EXAMPLE, newline="\r\n")
    assert "--update" in cli("rules", "export", file).stderr
    assert cli("rules", "export", file, "--update").returncode == 0
    assert file.read_bytes() == EXAMPLE.encode()
