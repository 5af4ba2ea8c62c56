from swipewatch.cli.output import new_file


def test_a_replaced_file_keeps_its_permissions_and_the_links_to_it(tmp_path):
    file, link = tmp_path / "rules.yaml", tmp_path / "link.yaml"
    file.touch(mode=0o600)
    link.symlink_to(file)
    with new_file(link, replacing=True) as draft:
        draft.write_text("new")
    assert (file.read_text(), file.stat().st_mode & 0o777, link.is_symlink()) == ("new", 0o600, True)
