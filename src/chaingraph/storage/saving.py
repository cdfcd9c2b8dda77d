"""Writing a fit to a file."""

from typing import Any

from chaingraph.cox_wermuth.joint import JointBinaryFit
from chaingraph.errors import ModelError
from chaingraph.families.base import Fit
from chaingraph.files import Destination, writable
from chaingraph.results import Savable, plain
from chaingraph.storage.envelope import write_file
from chaingraph.storage.fits import record_any_fit
from chaingraph.storage.joint_binary import record_joint_binary

_OTHER_ENDINGS = (
    *(".svg", ".png", ".pdf", ".dot", ".html", ".csv"),
    *(".xlsx", ".xls", ".ods", ".docx", ".doc", ".odt", ".rtf", ".pptx", ".ppt", ".odp"),
)


def save(fit: Savable, path: Destination) -> None:
    """Write a fit as JSON, in the newest format."""
    if (target := writable(path)).suffix.lower() in _OTHER_ENDINGS:
        raise ModelError(
            f"A fit is saved as JSON, so do not name it {target.name}. For a picture use "
            "`diagram().save`, and for a report `analyse`."
        )
    record: Any
    if isinstance(fit, JointBinaryFit):
        record = record_joint_binary(fit)
    else:
        assert isinstance(fit, Fit)
        fit.fold_errors()
        record = record_any_fit(fit)
    about = {"model": str(fit.model), "n": fit.n, "loglik": fit.loglik}
    write_file(record, path, plain(**about))
