from gridlens.grid.compiled import compiler


def test_a_loop_runs_where_its_code_cannot_be_cached():
    # A function with no source file has no place for a cache, like one in a read-only installation with no home.
    assert compiler()(eval("lambda x: x + 1"))(2) == 3
