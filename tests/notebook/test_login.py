from tests.support.kernel import started_kernel

# Colab's history manager keeps each input again, with the id of its cell, in a list on its class.
AS_IN_COLAB = """
manager = type(get_ipython().history_manager)
manager._input_hist_cells = []
get_ipython().events.register(
    "pre_run_cell", lambda info: manager._input_hist_cells.append({"code": info.raw_cell, "cell_id": "a"})
)
"""


def test_a_typed_key_leaves_colabs_second_history():
    key = "sk-" + "7a" * 16
    with started_kernel() as kernel:
        assert kernel.run(AS_IN_COLAB).ok
        for cell in (
            f"%dsh login {key}\n",
            f"%load_ext dsh_notebook\n%dsh login {key}",
            f"%dsh login {key}0",
        ):
            assert not kernel.run(cell).ok
        held = kernel.value("str(manager._input_hist_cells)")
    assert held.count("%dsh login [removed]") == 3 and key not in held
