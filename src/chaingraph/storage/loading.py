"""`load`."""

from chaingraph.cox_wermuth.joint import JointBinaryFit
from chaingraph.families.base import Fit
from chaingraph.files import Destination
from chaingraph.structure.chain import AnyModel


def load(path: Destination) -> Fit[AnyModel] | JointBinaryFit:
    raise NotImplementedError
