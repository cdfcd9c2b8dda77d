"""The sentence of every note, by its code.

Saved fits hold codes and figures, so a code that a released fit can have keeps its figures.
"""

from chaingraph.report.sentences.analyses import OF_ANALYSES
from chaingraph.report.sentences.checks import OF_CHECKS
from chaingraph.report.sentences.cox_wermuth import OF_FAMILIES
from chaingraph.report.sentences.fits import OF_EM, OF_FITS
from chaingraph.report.sentences.paper import OF_TABLES
from chaingraph.report.sentences.reading import OF_DATA
from chaingraph.report.sentences.searches import OF_SEARCHES
from chaingraph.report.sentences.tests import OF_TESTS

SENTENCES = (
    OF_DATA | OF_FITS | OF_EM | OF_TESTS | OF_SEARCHES | OF_CHECKS | OF_ANALYSES | OF_FAMILIES
) | OF_TABLES
