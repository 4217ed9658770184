from xml.etree import ElementTree

from dsh_notebook.display.report import Report
from tests.support.kernel import started_kernel

ROWS = [["name", "价格"], ["<img src=x onerror=alert(1)>", "$5 and $10 \x1b[2J"]]


def test_a_report_is_a_real_table_whose_cells_stay_text():
    page = ElementTree.fromstring(Report("a <b>heading</b>", "", ROWS, [])._repr_html_())
    assert [cell.text for cell in page.iter("th")] == ROWS[0]
    assert [cell.text for cell in page.iter("td")] == [ROWS[1][0], "$5 and $10 \\x1b[2J"]
    assert [each.text for each in page.iter("p")] == ["a <b>heading</b>"]
    assert "mathjax_ignore" in page.get("class")


def test_a_command_in_a_sentence_is_set_as_code_and_stays_text():
    page = ElementTree.fromstring(Report("Run `audit.apply()`, not `<b>`.")._repr_html_())
    assert [each.text for each in page.iter("code")] == ["audit.apply()", "<b>"]


def test_outside_a_notebook_it_is_printed(capsys):
    Report("Levels:", [["level", "n"], ["max", "12"]]).show()
    assert capsys.readouterr().out == "Levels:\nlevel  n\nmax    12\n"


def test_in_a_kernel_it_is_displayed_with_its_plain_text():
    with started_kernel() as kernel:
        run = kernel.run("from dsh_notebook.display.report import Report\nReport([['a'], ['b']]).show()")
    assert not run.printed and run.shown().strip() == "a\nb" and "<table" in run.shown("text/html")


def test_a_long_cell_may_wrap_anywhere_but_within_an_interval():
    page = ElementTree.fromstring(Report([["kappa"], ["0.50 [-0.10, 0.90]"]])._repr_html_())
    [cell] = page.iter("td")
    assert "overflow-wrap:anywhere" in cell.get("style")
    assert [(each.text, each.get("style")) for each in cell] == [("[-0.10, 0.90]", "white-space:nowrap")]
