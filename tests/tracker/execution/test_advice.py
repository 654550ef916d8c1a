"""What a user is told to mend on the machine."""

import shutil

from regtrack.tracker.execution.local import sandbox
from regtrack.tracker.model.trouble import trouble_in


def test_the_way_to_a_sandbox_depends_on_what_is_in_its_way(tmp_path, monkeypatch):
    restriction = tmp_path / "restriction"
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert "apt install" in sandbox.remedy(restriction)
    monkeypatch.setattr(shutil, "which", lambda name: "/usr/bin/bwrap")
    assert "Docker" in sandbox.remedy(restriction) and "install" not in sandbox.remedy(restriction)
    restriction.write_text("1\n")
    assert "profile bwrap /usr/bin/bwrap flags=(unconfined)" in sandbox.remedy(restriction)


def test_a_kernel_that_is_too_new_for_the_driver_is_no_outcome():
    assert "driver" in trouble_in("Triton Error [CUDA]: device kernel image is invalid").cause
