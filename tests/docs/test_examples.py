"""Every example in the manual is claimed by a check and passes it, and each check can fail."""

import pytest

from docs.checks import KINDS, check_for, files
from docs.checks.desk import Desk
from rig.manual import PAGES, ROOT, examples
from ripresa.language.names import is_flow_file

EXAMPLES = [example for page in PAGES for example in examples(page)]
FLOWS = sorted(path.name for path in ROOT.glob("flows/*") if is_flow_file(path.name))
# Each stands under a heading that quotes the complaint that it must get.
WRONG = examples("tests/docs/wrong_examples.md")


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_an_example_is_right(example, request):
    check_for(example)(example, Desk(example.page, request))


@pytest.mark.parametrize("name", FLOWS)
def test_a_ready_flow_loads_without_a_warning(name, request):
    desk = Desk("README.md", request)
    files.accept(desk.flows / name, desk)


@pytest.mark.parametrize("example", WRONG, ids=str)
def test_a_wrong_example_is_caught(example, request):
    desk = Desk("README.md", request)
    if example.file_name:
        desk.save(example.file_name, example.text)
    with pytest.raises(Exception) as caught:
        check_for(example)(example, desk)
    assert example.heading in str(caught.value)


def test_every_kind_has_a_wrong_example():
    claimed = [one for one in WRONG if one.heading != "No check claims"]
    assert set(map(check_for, claimed)) == {check for _, _, check in KINDS}
